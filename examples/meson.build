
foreach name : ['static_shapes', 'own_operator']
  example = executable(name, name + '.cpp', dependencies: opcost_dep, override_options: ['optimization=0'])
  test(name, example, suite: 'examples')
endforeach

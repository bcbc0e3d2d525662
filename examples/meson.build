
foreach name : ['static_shapes', 'own_operator']
  example = executable(name, name + '.cpp', dependencies: opcost_dep, override_options: ['optimization=0'])
  test(name, example, suite: 'examples')
endforeach

# nvcc compiles the kernel, and the project's own compiler links it.
if gpu_dep.found() and nvcc.found()
  speed_of_light_object = custom_target(
    input: 'speed_of_light.cu',
    output: 'speed_of_light.o',
    depfile: 'speed_of_light.o.d',
    command: [
      nvcc,
      ['-std=c++20', '-I' + meson.project_source_root() / 'include', '-Xcompiler=-fPIC'],
      ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
    ],
  )
  test(
    'speed_of_light',
    executable(
      'speed_of_light',
      speed_of_light_object,
      dependencies: cuda_libraries_dep,
      link_language: 'cpp',
    ),
    suite: 'examples',
  )
endif

if fmt_dep.found()
  resnet50 = executable('resnet50', 'resnet50.cpp', dependencies: [opcost_dep, fmt_dep], override_options: test_options)
  test('resnet50', resnet50, suite: 'examples')
endif

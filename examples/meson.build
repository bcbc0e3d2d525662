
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

test(
  'empirical_quantize',
  executable(
    'empirical_quantize',
    'empirical_quantize.cpp',
    dependencies: opcost_dep,
    override_options: ['optimization=0'],
  ),
  suite: 'examples',
)

if cpu_dep.found() and fmt_dep.found()
  profile_scopes = executable(
    'profile_scopes',
    'profile_scopes.cpp',
    dependencies: [cpu_dep, fmt_dep, threads_dep],
    override_options: ['optimization=1'],
  )
  test('profile_scopes', profile_scopes, args: meson.current_build_dir(), suite: 'examples')
endif

if torch_dep.found()
  profile_libtorch = executable(
    'profile_libtorch',
    'profile_libtorch.cpp',
    dependencies: torch_dep,
    override_options: ['optimization=0'],
  )
  test('profile_libtorch', profile_libtorch, suite: 'examples')
endif

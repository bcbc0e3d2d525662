# Every example is built and run as a test.
examples = {'static_shapes': [], 'own_operator': [], 'own_model': [], 'empirical_quantize': []}
if fmt_dep.found()
  examples += {'resnet50': fmt_dep}
endif
if fmt_dep.found() and cpu_dep.found()
  examples += {'profile_scopes': [fmt_dep, cpu_dep]}
endif
if torch_dep.found()
  examples += {'profile_libtorch': torch_dep}
endif

mdspan_args = ['-isystem' + cuda_root / 'include', '-isystem' + cuda_root / 'include/cccl']
if cpp.has_header('dlpack/dlpack.h') and cpp.has_header('cuda/std/mdspan', args: mdspan_args)
  examples += {'tensor_shapes': declare_dependency(compile_args: mdspan_args)}
endif

foreach name, libraries : examples
  example = executable(
    name,
    name + '.cpp',
    dependencies: [opcost_dep, threads_dep, libraries],
    override_options: ['optimization=0'],
  )
  test(name, example, suite: 'examples', timeout: 120)
endforeach

# One C++20 file serves a caller that is built as C, and one that is built as C++17.
costs = static_library(
  'costs',
  'c_interface/costs.cpp',
  dependencies: [opcost_dep, precompiled_dep],
  override_options: ['optimization=0'],
)
foreach language, standard : {'c': 'c99', 'c++': 'c++17'}
  name = standard.replace('+', 'p') + '_caller'
  object = custom_target(
    input: 'c_interface/caller.c',
    output: name + '.o',
    depend_files: 'c_interface/costs.h',
    command: [
      cpp.cmd_array(),
      ['-x', language, '-std=' + standard, '-Wall', '-Wextra', '-Wpedantic', '-fPIC'],
      ['-c', '@INPUT@', '-o', '@OUTPUT@'],
    ],
  )
  test(name, executable(name, object, link_with: costs, link_language: 'cpp'), suite: 'examples')
endforeach

# nvcc compiles the kernel, and the project's own compiler links it.
foreach name : gpu_dep.found() and nvcc.found() ? ['speed_of_light', 'choose_tile'] : []
  object = custom_target(
    input: name + '.cu',
    output: name + '.o',
    depfile: name + '.o.d',
    command: [
      nvcc,
      ['-std=c++20', '-I' + meson.project_source_root() / 'include', '-Xcompiler=-fPIC'],
      ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
    ],
  )
  example = executable(name, object, dependencies: cuda_libraries_dep, link_language: 'cpp')
  test(name, example, suite: 'examples')
endforeach

if is_variable('suite_dep') and cpu_dep.found()
  test(
    'own_benchmark',
    executable('own_benchmark', 'own_benchmark.cpp', dependencies: suite_dep, override_options: ['optimization=0']),
    args: ['--backend=cpu', '--iterations=3', 'bias_relu', 'rows=8', 'width=24'],
    suite: 'examples',
    timeout: 120,
  )
endif

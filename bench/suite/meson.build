suite_parts = [opcost_dep, precompiled_dep, benchmark_dep, cli11_dep, fmt_dep, files_dep, cpu_dep]

# The CUDA libraries are named only at the link, so that the tests can put the fake in their place.
suite_main_dep = declare_dependency(
  link_with: static_library(
    'opcost_suite_main',
    'main.cpp',
    dependencies: [suite_parts, cuda_headers_dep, cudnn_headers_dep],
    override_options: ['optimization=1'],
  ),
  dependencies: suite_parts,
)
suite_dep = declare_dependency(dependencies: [suite_main_dep, gpu_dep])

built_in_benchmarks = static_library(
  'opcost_built_in',
  'contractions.cpp',
  'memory_bound.cpp',
  dependencies: opcost_dep,
  override_options: one_unit + ['optimization=0'],
)

suite_program = executable(
  'opcost-bench',
  link_whole: built_in_benchmarks,
  dependencies: suite_dep,
  install: true,
)

if cpu_dep.found()
  executable(
    'opcost-agreement',
    'agreement.cpp',
    dependencies: [benchmark_dep, cpu_dep],
    override_options: ['optimization=1'],
    build_by_default: false,
  )
endif

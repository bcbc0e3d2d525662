# What opcost itself costs, as ratios within one run. Built on demand: see docs/architecture.md.
micro_sources = files('counting.cpp', 'including.cpp', 'main.cpp', 'predict.cpp', 'profiler.cpp')
micro_args = [
  '-DOPCOST_INCLUDE_DIR="@0@"'.format(meson.project_source_root() / 'include'),
  '-DOPCOST_CUDA_INCLUDE_DIR="@0@"'.format(cuda_root / 'include'),
]
if program.found() and files_dep.found()
  micro_sources += files('model.cpp')
  micro_args += '-DOPCOST_PROGRAM="@0@"'.format(program.full_path())
endif

executable(
  'opcost-micro',
  micro_sources,
  cpp_args: micro_args,
  dependencies: [opcost_dep, benchmark_dep, fmt_dep, files_dep, threads_dep, cuda_headers_dep],
  build_by_default: false,
)

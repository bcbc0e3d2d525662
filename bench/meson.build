if want['program'].disabled() and want['benchmarks'].disabled() and want['tests'].disabled()
  subdir_done()
endif

precompiled_dep = declare_dependency(
  compile_args: '-DOPCOST_PRECOMPILED',
  link_with: static_library(
    'opcost_precompiled',
    'precompiled.cpp',
    cpp_args: '-D_GLIBCXX_ASSERTIONS',
    dependencies: opcost_dep,
    override_options: lightly_optimised,
    build_by_default: false,
  ),
)

program = disabler()
if want['program'].allowed() and cli11_dep.found() and fmt_dep.found() and eigen_dep.found()
  subdir('cli')
endif

# A part that a consumer asked for brings its libraries, which must not turn these on.
benchmarks_wanted = want['benchmarks'].allowed() and fmt_dep.found()

if benchmarks_wanted and benchmark_dep.found()
  subdir('micro')
endif

if benchmarks_wanted and eigen_dep.found() and files_dep.found()
  subdir('refit')
endif

if benchmarks_wanted and benchmark_dep.found() and cli11_dep.found() and (cpu_dep.found() or gpu_dep.found())
  subdir('suite')
endif

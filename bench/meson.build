program = disabler()
if cli11_dep.found() and fmt_dep.found() and eigen_dep.found()
  subdir('cli')
endif

if benchmark_dep.found() and fmt_dep.found()
  subdir('micro')
  executable(
    'opcost-micro',
    micro_sources,
    cpp_args: '-DOPCOST_INCLUDE_DIR="@0@"'.format(meson.project_source_root() / 'include'),
    dependencies: micro_deps,
  )
endif

if fmt_dep.found() and eigen_dep.found()
  subdir('refit')
endif

program = disabler()
if cli11_dep.found() and fmt_dep.found() and eigen_dep.found()
  subdir('cli')
endif

if benchmark_dep.found() and fmt_dep.found()
  subdir('micro')
endif

if fmt_dep.found() and eigen_dep.found()
  subdir('refit')
endif

if benchmark_dep.found() and fmt_dep.found() and (cpu_dep.found() or gpu_dep.found())
  subdir('suite')
endif

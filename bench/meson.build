program = disabler()
if cli11_dep.found() and fmt_dep.found() and eigen_dep.found()
  subdir('cli')
endif

micro_sources = []
micro_deps = [opcost_dep, benchmark_dep, fmt_dep]
micro_sources += files('counting.cpp', 'main.cpp')

if not is_disabler(program) and files_dep.found()
  micro_sources += files('model.cpp')
  micro_deps += declare_dependency(compile_args: '-DOPCOST_PROGRAM="@0@"'.format(program.full_path()))
endif
micro_sources += files('predict.cpp')
micro_sources += files('profiler.cpp')

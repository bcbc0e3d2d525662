micro_sources = []
micro_deps = [opcost_dep, benchmark_dep, fmt_dep]
micro_sources += files('counting.cpp', 'main.cpp')

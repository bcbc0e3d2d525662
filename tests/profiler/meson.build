profiler_tests = files('empirical.cpp', 'memory.cpp', 'scopes.cpp', 'windows.cpp')
profiler_test_deps = [test_dep]
if files_dep.found()
  profiler_tests += files('reports.cpp')
  profiler_test_deps += files_dep
endif
# Some ways of installing the toolkit leave out the headers of NVTX and of the profiler's control.
if (
  fake_cuda_dep.found()
  and cpp.has_header('nvtx3/nvToolsExt.h', dependencies: cuda_headers_dep)
  and cpp.has_header('cuda_profiler_api.h', dependencies: cuda_headers_dep)
)
  profiler_tests += files('cuda_events.cpp')
  profiler_test_deps += [fake_cuda_dep, dependency('dl')]
endif

test(
  'profiler',
  executable(
    'test_profiler',
    profiler_tests,
    dependencies: profiler_test_deps,
    override_options: test_options,
  ),
  suite: 'profiler',
  timeout: 120,
)

if cpu_dep.found()
  cpu_tests = executable('test_cpu', 'kernels.cpp', dependencies: [test_dep, cpu_dep], override_options: test_options)
  test('cpu', cpu_tests, suite: 'cpu', timeout: 300)
endif

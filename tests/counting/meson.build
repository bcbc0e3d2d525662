counting_tests = executable(
  'test_counting',
  files('attention.cpp', 'core.cpp', 'devices.cpp', 'matmul.cpp', 'memory_bound.cpp', 'pitfalls.cpp', 'windows.cpp'),
  dependencies: test_dep,
  override_options: test_options,
)
test('counting', counting_tests, env: test_env, suite: 'counting')

if not is_variable('suite_main_dep')
  subdir_done()
endif

suite_tests = files('chains.cpp')
parts = []
if cpu_dep.found()
  suite_tests += files('cpu_loops.cpp')
  parts += 'cpu'
endif
if fake_cuda_dep.found()
  suite_tests += files('cuda_loops.cpp')
  parts += cudnn_headers_dep.found() ? ['cuda', 'cudnn'] : ['cuda']
endif
if files_dep.found()
  suite_tests += files('compare.cpp')
  parts += is_disabler(program) ? [] : ['program']
endif

test(
  'suite',
  executable('test_suite', suite_tests, dependencies: [test_dep, suite_parts, fake_cuda_dep], override_options: test_options),
  suite: 'suite',
  timeout: 120,
)

trial_suite = executable(
  'trial_suite',
  'trial_backend.cpp',
  'trial_benchmarks.cpp',
  link_whole: built_in_benchmarks,
  dependencies: [suite_main_dep, fake_cuda_dep],
  override_options: test_options,
)
test(
  'suite-program',
  python,
  args: files('test_suite.py'),
  env: test_env + {'OPCOST_TRIAL_SUITE': trial_suite.full_path(), 'OPCOST_PARTS': ' '.join(parts)},
  depends: [trial_suite, suite_program] + ('program' in parts ? [program] : []),
  suite: 'suite',
  timeout: 300,
)

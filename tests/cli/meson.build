parts = (cpu_dep.found() ? 'cpu ' : '') + (files_dep.found() ? 'files' : '')
test(
  'program',
  python,
  args: files('test_program.py'),
  env: test_env + {'OPCOST_PARTS': parts},
  depends: program,
  suite: 'cli',
  timeout: 300,
)

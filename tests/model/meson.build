model_tests = files('builder.cpp')
model_needs = []
if files_dep.found()
  model_tests += files('config.cpp')
  if program.found()
    model_tests += files('command.cpp')
    model_needs += program
  endif
endif

test(
  'model',
  executable(
    'test_model',
    model_tests,
    cpp_args: '-DOPCOST_MODEL_CASES="@0@"'.format(meson.current_source_dir() / 'cases.json'),
    dependencies: [test_dep, files_dep],
    override_options: test_options,
  ),
  depends: model_needs,
  env: test_env,
  suite: 'model',
  timeout: 120,
)

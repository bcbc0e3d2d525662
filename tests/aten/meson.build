aten_files = files('contractions.cpp', 'map.cpp', 'memory_bound.cpp', 'recorded.cpp')
aten_deps = [test_dep]
if files_dep.found()
  aten_files += files('call_lists.cpp')
  aten_deps += files_dep
endif
aten_tests = executable(
  'test_aten',
  aten_files,
  cpp_args: '-DOPCOST_PYTORCH_CALLS="@0@"'.format(meson.current_source_dir() / 'calls.jsonl'),
  dependencies: aten_deps,
  override_options: test_options,
)
test('aten', aten_tests, env: test_env, suite: 'aten')

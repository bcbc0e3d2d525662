if fmt_dep.found()
  library_tests = executable(
    'test_library',
    files('aggregate.cpp', 'reference.cpp', 'sampling.cpp', 'settings.cpp', 'text.cpp'),
    dependencies: [test_dep, fmt_dep],
    override_options: test_options,
  )
  test('library', library_tests, suite: 'library')
endif

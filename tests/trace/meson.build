if files_dep.found()
  test(
    'trace',
    executable(
      'test_trace',
      files('attribution.cpp', 'reading.cpp', 'reference.cpp', 'reports.cpp', 'utilisation.cpp'),
      dependencies: [test_dep, files_dep],
      override_options: test_options,
    ),
    depends: program,
    env: test_env,
    suite: 'trace',
    timeout: 120,
  )
endif

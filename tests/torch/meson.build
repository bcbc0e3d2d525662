if not torch_dep.found()
  subdir_done()
endif

test(
  'torch',
  executable(
    'test_torch',
    'adapter.cpp',
    dependencies: [test_dep, torch_dep],
    override_options: ['optimization=0'],
  ),
  suite: 'torch',
  timeout: 120,
)

test(
  'torch-ndebug-mismatch',
  executable(
    'test_torch_ndebug_mismatch',
    'ndebug_mismatch.cpp',
    dependencies: [test_dep, torch_dep],
    override_options: ['optimization=0'],
  ),
  suite: 'torch',
)

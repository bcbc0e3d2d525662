torch_dep = missing
torch_cpu = cpp.find_library('torch_cpu', has_headers: 'ATen/record_function.h', required: want['torch'])
if torch_cpu.found() and fmt_dep.found()
  torch_dep = declare_dependency(
    dependencies: [
      opcost_dep,
      fmt_dep,
      threads_dep,
      torch_cpu,
      cpp.find_library('c10'),
      cpp.find_library('glog', required: false),
    ],
    # It must match libtorch's own, and released builds have it set.
    compile_args: '-DNDEBUG',
  )
  meson.override_dependency('opcost-torch', torch_dep)
endif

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

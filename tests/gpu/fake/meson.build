# Link this in place of gpu_dep. Only tests may: it is defined after the program is.
fake_sources = files(
  'cublas.cpp',
  'cublaslt.cpp',
  'device.cpp',
  'events.cpp',
  'gemm.cpp',
  'graphs.cpp',
  'memory.cpp',
  'streams.cpp',
)
if cudnn_headers_dep.found()
  fake_sources += files('cudnn.cpp', 'cudnn_graph.cpp', 'cudnn_kernels.cpp', 'cudnn_rules.cpp')
endif

fake_cuda_without_cudnn_dep = declare_dependency(
  link_with: static_library(
    'fake_cuda',
    fake_sources,
    dependencies: [cuda_headers_dep, cudnn_headers_dep],
    override_options: test_options,
  ),
  compile_args: '-DOPCOST_FAKE_CUDA',
  dependencies: [cuda_headers_dep, threads_dep],
)
fake_cuda_dep = declare_dependency(dependencies: [fake_cuda_without_cudnn_dep, cudnn_headers_dep])

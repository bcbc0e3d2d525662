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

fake_nvml = shared_library('nvidia-ml', 'nvml.cpp', soversion: '1', override_options: test_options)

fake_cuda_without_cudnn_dep = declare_dependency(
  link_with: static_library(
    'fake_cuda',
    fake_sources,
    link_with: fake_nvml,
    dependencies: [cuda_headers_dep, cudnn_headers_dep],
    override_options: test_options,
  ),
  compile_args: '-DOPCOST_FAKE_CUDA',
  # RPATH, unlike RUNPATH, comes before an LD_LIBRARY_PATH that may hold the real NVML.
  link_args: '-Wl,--disable-new-dtags',
  dependencies: [cuda_headers_dep, threads_dep, dependency('dl')],
)
fake_cuda_dep = declare_dependency(dependencies: [fake_cuda_without_cudnn_dep, cudnn_headers_dep])

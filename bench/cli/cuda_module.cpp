// The CUDA backend, as a module that the program loads only when it wants a GPU. Merely linking
// cuBLASLt would add 200 ms to every start, and the program would not run where it is absent.

#include <opcost/gpu/backend.hpp>

extern "C" opcost::backend* opcost_open_cuda(int ordinal) {
  return new opcost::gpu::cuda_backend{ordinal};
}

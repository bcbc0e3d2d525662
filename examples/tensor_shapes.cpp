// Costs a matmul of tensors from two other libraries. opcost includes the headers of neither.

#include <dlpack/dlpack.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <opcost/ops.hpp>
#include <version>

#ifdef __cpp_lib_mdspan
#include <mdspan>
namespace md = std;
#else
#include <cuda/std/mdspan>  // The same type for C++20, from the CUDA Toolkit.
namespace md = cuda::std;
#endif

int main() {
  std::array<float, std::size_t{3} * 13 * 53> storage{};
  const md::mdspan<float, md::dextents<int, 3>> activations{storage.data(), 3, 13, 53};

  std::array<std::int64_t, 2> sizes{53, 17};
  DLTensor weights{};
  weights.ndim = 2;
  weights.shape = sizes.data();
  weights.dtype = {kDLBfloat, 16, 1};

  const auto product = opcost::matmul_of(activations, weights);
  const opcost::cost work = cost_of(product);
  std::printf("%s reads %s bytes\n", label_of(product).c_str(), to_text(work.read).c_str());
  return work.read == opcost::bytes{3 * 13 * 53 * 4 + 53 * 17 * 2} ? 0 : 1;
}

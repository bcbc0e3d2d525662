// Is my kernel at the speed of light? A tiled matrix product, against the roofline and cuBLAS.

#include <cstdio>
#include <exception>
#include <opcost/gpu.hpp>

constexpr unsigned tile = 32;

/// C[m, n] = A[m, k] * B[k, n], row-major. Every size is a multiple of the tile.
__global__ void tiled_gemm(const float* a, const float* b, float* c, unsigned n, unsigned k) {
  __shared__ float a_tile[tile][tile];
  __shared__ float b_tile[tile][tile];
  const unsigned row = blockIdx.y * tile + threadIdx.y;
  const unsigned column = blockIdx.x * tile + threadIdx.x;

  float sum = 0;
  for (unsigned start = 0; start < k; start += tile) {
    a_tile[threadIdx.y][threadIdx.x] = a[row * k + start + threadIdx.x];
    b_tile[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * n + column];
    __syncthreads();
    for (unsigned i = 0; i < tile; ++i) sum += a_tile[threadIdx.y][i] * b_tile[i][threadIdx.x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

void print(const opcost::gpu::kernel_rating& rating) {
  std::printf("%.1f us on %s, spread %.1f%% (%s)\n", rating.time.median.us(),
              rating.limits.id.c_str(), 100 * rating.time.relative_spread,
              rating.time.timer.c_str());
  if (rating.share_of_roofline) {
    std::printf("%.2f TFLOP/s and %.1f GB/s: %.1f%% of the %s roofline (%s)\n",
                rating.flops_per_second->tera(), rating.bytes_per_second->giga(),
                100 * *rating.share_of_roofline, name_of(rating.floor->limited_by),
                name_of(rating.verdict));
  }
  if (rating.ratio_to_vendor) {
    std::printf("%.2f times as long as %s\n", *rating.ratio_to_vendor,
                rating.vendor->kernel.c_str());
  }
  for (const auto& warning : rating.time.warnings) std::printf("warning: %s\n", warning.c_str());
}

int main() try {
  constexpr unsigned m = 2048;
  constexpr unsigned n = 1024;
  constexpr unsigned k = 512;

  // opcost allocates A, B and C, fills the inputs, and rotates copies of them to keep L2 cold.
  const auto launch = [](cudaStream_t stream, const opcost::gpu::operands& data) {
    tiled_gemm<<<dim3{n / tile, m / tile}, dim3{tile, tile}, 0, stream>>>(
        data.get<float>(0), data.get<float>(1), data.get<float>(2), n, k);
  };
  print(opcost::gpu::speed_of_light(opcost::gemm<float>{.m = m, .n = n, .k = k}, launch));
} catch (const opcost::gpu::unavailable& reason) {
  std::printf("nothing was timed: %s\n", reason.what());
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}

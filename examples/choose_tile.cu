// A matrix product whose tile is chosen, and whose occupancy is guarded, at compile time.

#include <algorithm>
#include <cstdio>
#include <opcost/device/lookup.hpp>
#include <opcost/device/tiling.hpp>
#include <opcost/ops/gemm.hpp>
#include <vector>

constexpr int m = 2000, n = 1000, k = 500;

constexpr opcost::gemm<float> problem{.m = m, .n = n, .k = k};
constexpr const opcost::device& gpu = opcost::device_named("a100-sxm-80gb");
constexpr opcost::tiling candidates[]{
    {.m = 64, .n = 64, .k = 16, .threads = 256, .registers = 64},
    {.m = 128, .n = 64, .k = 16, .threads = 256, .registers = 80},
    {.m = 128, .n = 128, .k = 16, .threads = 256, .registers = 128},
};
constexpr opcost::tiling tile = best_tiling(problem, candidates, gpu);
constexpr opcost::kernel_plan plan = plan_of(problem, tile, gpu);
static_assert(plan.occupancy.warps_per_sm >= 16, "too few warps to hide the loads");
static_assert(plan.padding_waste < 0.1, "the tile is too large for this shape");

// A kernel can read constants of built-in types only.
constexpr int tile_m = tile.m, tile_n = tile.n, tile_k = tile.k;
constexpr int side = 16;  // A block is a square of threads.
constexpr int blocks_per_sm = plan.occupancy.blocks_per_sm;

struct staged_operands {
  float a[tile_m][tile_k];
  float b[tile_k][tile_n];
};
static_assert(plan.shared_memory == opcost::bytes{sizeof(staged_operands)} &&
              !plan.occupancy.needs_opt_in);
static_assert(tile.threads == side * side && tile_m % side == 0 && tile_n % side == 0);

/// C[m, n] = A[m, k] * B[k, n], row-major. The launch bounds hold nvcc to the planned registers.
__global__ void __launch_bounds__(side* side, blocks_per_sm)
    multiply(const float* a, const float* b, float* c) {
  __shared__ staged_operands staged;
  const int top = blockIdx.y * tile_m;
  const int left = blockIdx.x * tile_n;
  const int x = threadIdx.x;
  const int y = threadIdx.y;

  float sums[tile_m / side][tile_n / side]{};
  for (int start = 0; start < k; start += tile_k) {
    for (int i = y; i < tile_m; i += side) {
      for (int d = x; d < tile_k; d += side)
        staged.a[i][d] = top + i < m && start + d < k ? a[(top + i) * k + start + d] : 0;
    }
    for (int d = y; d < tile_k; d += side) {
      for (int j = x; j < tile_n; j += side)
        staged.b[d][j] = start + d < k && left + j < n ? b[(start + d) * n + left + j] : 0;
    }
    __syncthreads();
    for (int d = 0; d < tile_k; ++d) {
      for (int i = 0; i < tile_m / side; ++i) {
        for (int j = 0; j < tile_n / side; ++j)
          sums[i][j] += staged.a[i * side + y][d] * staged.b[d][j * side + x];
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < tile_m / side; ++i) {
    for (int j = 0; j < tile_n / side; ++j) {
      const int row = top + i * side + y;
      const int column = left + j * side + x;
      if (row < m && column < n) c[row * n + column] = sums[i][j];
    }
  }
}

/// Whether C is the product. The inputs are small whole numbers, so every sum is exact.
bool is_product(const float* a, const float* b, const float* c) {
  for (int row = 0; row < m; ++row) {
    std::vector<float> sums(n);
    for (int d = 0; d < k; ++d) {
      for (int column = 0; column < n; ++column) sums[column] += a[row * k + d] * b[d * n + column];
    }
    if (!std::equal(sums.begin(), sums.end(), c + row * n)) return false;
  }
  return true;
}

int main() {
  std::printf("%dx%dx%d tiles: %d blocks an SM, %.2f waves\n", tile_m, tile_n, tile_k,
              blocks_per_sm, plan.waves);
  int devices = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&devices); status != cudaSuccess) {
    std::printf("skipped: the kernel was not run: %s\n", cudaGetErrorString(status));
    return 77;  // What test runners take for a skip.
  }

  float* a = nullptr;
  cudaError_t status = cudaMallocManaged(&a, (m * k + k * n + m * n) * sizeof(float));
  bool correct = false;
  if (status == cudaSuccess) {
    float* b = a + m * k;
    float* c = b + k * n;
    for (int i = 0; i < m * k + k * n; ++i) a[i] = static_cast<float>(i % 13 - 6);
    const dim3 grid((n + tile_n - 1) / tile_n, (m + tile_m - 1) / tile_m);
    multiply<<<grid, dim3(side, side)>>>(a, b, c);
    status = cudaGetLastError();
    if (status == cudaSuccess) status = cudaDeviceSynchronize();
    correct = status == cudaSuccess && is_product(a, b, c);
    cudaFree(a);
  }
  std::printf("%s (%s)\n", correct ? "correct" : "FAILED", cudaGetErrorString(status));
  return correct ? 0 : 1;
}

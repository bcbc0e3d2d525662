// Compiled, not run: every descriptor must be usable inside a kernel.

#include <opcost/device/roofline.hpp>
#include <opcost/ops.hpp>

using namespace opcost;

template <class... Ops>
__device__ cost both_passes(const Ops&... each) {
  return ((cost_of(each) + cost_of(backward(each))) + ...);
}

static_assert(cost_of(gemm<bf16>{13, 17, 53}).flops == flops{23426});

__global__ void count_in_kernel(int n, dtype type, double* total) {
  const cost matrices = both_passes(gemm<>{.m = n, .n = n, .k = n, .a = type},
                                    matmul<f16>{{2, n, n}, n}, grouped_gemm<f16>{8, n, n, n});
  const cost others = both_passes(conv<f16>{1, n, n, {n, n}, 1}, attention<f16>{1, n, n, n, n, n},
                                  elementwise<f16>{.x = n}, softmax<f16>{n}, layer_norm<f16>{n},
                                  pool<f16>{1, n, n, 1}, embedding<f16>{n, n, n}, copy<f16>{n},
                                  quantize<f16, mxfp4>{n},
                                  collective<f16>{collective_kind::all_gather, {2 * n}, n});
  const auto block = fuse(rms_norm<f16>{{n, n}}, linear<f16>{n, n, n}, softmax<f16>{{n, n}});
  const sequence steps{"steps", block, gemv<f16>{n, n}, backward(gemv<f16>{n, n})};
  *total = (matrices + others + cost_of(steps)).flops.to_double() + label_of(steps).size() +
           output_shape(block).rank();
}

static_assert(!check(gemm<bf16>{13, -17, 53}));

__global__ void count_packed_batch(const int* offsets, double* total) {
  const int two[]{offsets[0], offsets[1]};
  *total = both_passes(varlen_attention<f16>{sequence_lengths::from_offsets(two), {7}, 8, 8, 64})
               .flops.to_double();
}

// A kernel takes its device as an argument, or from constant memory.
__global__ void bound_in_kernel(int n, dtype type, device target, double* seconds) {
  const gemm<> plain{.m = n, .n = n, .k = n, .a = type};
  const sequence steps{"steps", fuse(softmax<f16>{n}, linear<f16>{1, n, n}), backward(plain)};
  *seconds = (roofline(plain, target)->time + roofline(steps, target)->time).seconds;
}

// The host code beside a kernel may ask for a composite's bound.
maybe<bound> bound_on(const device& target, int n) {
  return roofline(sequence{"steps", fuse(softmax<f16>{n}, linear<f16>{1, n, n})}, target);
}

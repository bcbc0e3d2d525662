#pragma once

#include <cstddef>
#include <opcost/gpu/detail/cublas_kernels.hpp>
#include <opcost/gpu/detail/kernel.hpp>
#include <opcost/reference/host_tensor.hpp>
#include <opcost/reference/operands.hpp>
#include <opcost/workload/any_op.hpp>
#include <string>
#ifdef OPCOST_WITH_CUDNN
#include <opcost/gpu/detail/cudnn_kernels.hpp>
#endif

namespace opcost::gpu::detail {

inline kernel copy_kernel(std::size_t size) {
  return {"cudaMemcpyAsync",
          [size](cudaStream_t stream, const operands& data, buffer /*workspace*/) {
            copy_on_device(data.get(1), data.get(0), size, stream);
          }};
}

inline kernel fill_kernel(std::size_t size) {
  return {"cudaMemsetAsync",
          [size](cudaStream_t stream, const operands& data, buffer /*workspace*/) {
            check(cudaMemsetAsync(data.get(0), 0, size, stream), "cudaMemsetAsync");
          }};
}

/// Experts with equal shares of the rows are one strided batch.
inline product product_of_experts(const grouped_gemm<>& op) {
  const dim experts = experts_in_use(op);
  if (op.m % experts != 0)
    throw unsupported{"cuBLAS runs a grouped gemm only if the active experts divide m"};
  return {.m = op.m / experts,
          .n = op.n,
          .k = op.k,
          .a_batch = experts,
          .b_batch = experts,
          .c_batch = experts,
          .trans_b = true,
          .a = op.a,
          .b = op.b.value_or(op.a),
          .c = op.c.value_or(op.a)};
}

/// NVIDIA's libraries on the current device, and which of them runs what.
class vendor_kernels {
 public:
  /// An engine that needs more workspace than `room` gives way to the next.
  kernel choose(const any_op& operation, [[maybe_unused]] std::size_t room) {
    if (const maybe<product> form = operation.as_product()) return product_kernel(cublas_, *form);
    kernel chosen =
        visit_descriptor(operation, [this](const auto& op) { return this->without_cudnn(op); });
    if (chosen.launch) return chosen;
#ifdef OPCOST_WITH_CUDNN
    return choose_cudnn_kernel({.handle = cudnn(), .workspace_limit = room}, operation);
#else
    throw unsupported{std::string{"cuBLAS does not run "} + operation.name() +
                      ", and this build has no cuDNN"};
#endif
  }

  /// On the operands of the product alone. Without a launch if the two cannot be fused.
  kernel choose_with_epilogue(const product& op, pointwise activation) const {
    return activated_product_kernel(cublas_, op, activation);
  }

  static settings versions() {
    const auto text = [](std::size_t version) {
      return std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) + "." +
             std::to_string(version % 100);
    };
    settings all{{"cublas", text(cublasLtGetVersion())}};
#ifdef OPCOST_WITH_CUDNN
    all.push_back({"cudnn", text(cudnnGetVersion())});
#endif
    return all;
  }

 private:
  // Each gives a kernel without a launch for what it leaves to cuDNN.
  kernel without_cudnn(const grouped_gemm<>& op) const {
    return product_kernel(cublas_, product_of_experts(op));
  }
  static kernel without_cudnn(const fill<>& op) {
    return fill_kernel(storage_bytes({op.dims, op.type}));
  }
  static kernel without_cudnn(const copy<>& op) {
    const dtype type = op.type;
    const bool plain =
        op.out_type.value_or(type) == type && op.source_dims().elements() == op.dims.elements();
    return plain ? copy_kernel(storage_bytes({op.dims, type})) : kernel{};
  }
  template <class Op>
  static kernel without_cudnn(const Op& /*op*/) {
    return {};
  }

  cublas_handles cublas_;

#ifdef OPCOST_WITH_CUDNN
  /// Started on first use: that takes a while, and gemms should run even where it fails.
  cudnnHandle_t cudnn() {
    if (!cudnn_) {
      cudnnHandle_t made = nullptr;
      if (const cudnnStatus_t status = cudnnCreate(&made); status != CUDNN_STATUS_SUCCESS) {
        forget_last_error();
        throw unsupported{"cuDNN cannot start on this device: " + describe(status)};
      }
      cudnn_.reset(made);
    }
    return cudnn_.get();
  }

  owner<cudnnHandle_t, cudnnDestroy> cudnn_;
#endif
};

}  // namespace opcost::gpu::detail

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <opcost/gpu/detail/cublas.hpp>
#include <opcost/gpu/detail/layout.hpp>
#include <opcost/gpu/memory.hpp>
#include <opcost/ops/product.hpp>
#include <string>
#include <vector>

namespace opcost::gpu::detail {

/// One operand of a strided batch, in cuBLAS's column-major terms. Lengths are in elements.
struct gemm_matrix {
  cudaDataType type = CUDA_R_32F;
  std::int64_t element_bytes = 0;
  std::int64_t rows = 0;  ///< As stored. With nothing padded, it is also the leading dimension.
  std::int64_t columns = 0;
  std::int64_t batch_stride = 0;
  bool transposed = false;

  cublasOperation_t operation() const { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }
};

/// A `product` as a list of strided-batch calls. A row-major array is its own transpose in
/// column-major order, and C^T = B^T A^T, so cuBLAS gets B on its left and A on its right.
struct gemm_calls {
  enum role : std::size_t { right, left, output, bias };  ///< The order of `matrices`.
  enum class bias_kind { none, row, matrix };

  struct call {
    std::array<std::int64_t, 4> offsets{};  ///< Into each matrix, in elements.
    bool accumulates = false;               ///< It adds to what an earlier call wrote.
  };

  std::array<gemm_matrix, 4> matrices{};
  bias_kind bias_form = bias_kind::none;
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  cudaDataType scale_type = CUDA_R_32F;
  cublasLtEpilogue_t activation = CUBLASLT_EPILOGUE_DEFAULT;
  std::int32_t batch = 1;
  std::vector<call> calls{call{}};

  /// The operands arrive as A, B, the bias if there is one, and C.
  void* address(const operands& data, const call& one, role which) const {
    const std::array<std::size_t, 4> positions{0, 1, data.size() - 1, 2};
    const std::int64_t offset = one.offsets.at(which) * matrices.at(which).element_bytes;
    return advance(data.get(positions.at(which)), static_cast<std::size_t>(offset));
  }

  /// The largest power of two, up to an allocation's, that divides where each matrix starts.
  std::uint32_t alignment(role which) const {
    const gemm_matrix& matrix = matrices.at(which);
    std::int64_t starts = batch > 1 ? matrix.batch_stride : 0;
    for (const call& one : calls) starts |= one.offsets.at(which);
    const auto bits =
        static_cast<std::size_t>(starts * matrix.element_bytes) | allocation_alignment;
    return static_cast<std::uint32_t>(bits & (~bits + 1));
  }
};

/// A batch that does not fold into one stride takes a launch per item. Beyond this many, the time
/// would be that of the launches.
inline constexpr std::size_t most_gemm_calls = 4096;

inline gemm_matrix gemm_matrix_of(dtype type, std::int64_t rows, std::int64_t columns,
                                  bool transposed = false) {
  // Row-major [rows, columns] is column-major [columns, rows].
  return {cublas_type(type),
          plain_size_of(type),
          transposed ? rows : columns,
          transposed ? columns : rows,
          0,
          transposed};
}

inline gemm_calls::bias_kind bias_kind_of(const product& op) {
  if (!op.bias) return gemm_calls::bias_kind::none;
  const auto spans = [&](int axis, dim size) {
    return (op.bias->has_axis(axis) ? (*op.bias)[axis] : dim{1}) == size;
  };
  if (spans(-1, op.n) && spans(-2, 1)) return gemm_calls::bias_kind::row;
  if (spans(-1, op.n) && spans(-2, op.m)) return gemm_calls::bias_kind::matrix;
  throw unsupported{"cuBLAS adds a bias of whole rows, [n] or [m, n], not a column or a scalar"};
}

/// Repeats every call along `axis`. Where the output stands still, the repeats sum into it.
inline void loop_over(gemm_calls& plan, const joint_axis& axis) {
  if (static_cast<std::size_t>(axis.size) > most_gemm_calls / plan.calls.size()) {
    throw unsupported{"its batch would take more than " + std::to_string(most_gemm_calls) +
                      " cuBLAS calls"};
  }
  const std::vector<gemm_calls::call> first = plan.calls;
  for (std::int64_t item = 1; item < axis.size; ++item) {
    for (gemm_calls::call next : first) {
      for (std::size_t i = 0; i < next.offsets.size(); ++i)
        next.offsets.at(i) += item * axis.strides[i];
      next.accumulates = next.accumulates || axis.strides[gemm_calls::output] == 0;
      plan.calls.push_back(next);
    }
  }
}

/// The batch loops of a product, with the strides of A, B, C and the bias.
inline std::vector<joint_axis> batch_axes(const product& op) {
  const shape bias = op.bias.value_or({});
  const int bias_batch_rank = std::max(bias.rank() - 2, 0);
  const extents sizes{(op.m * op.k).to_dim(), (op.k * op.n).to_dim(), (op.m * op.n).to_dim(),
                      bias.slice(bias_batch_rank, bias.rank()).elements().to_dim()};
  auto axes = joint_axes(op.batch_dims(),
                         {op.a_batch, op.b_batch, op.c_batch, bias.slice(0, bias_batch_rank)});
  for (joint_axis& axis : axes) {
    for (std::size_t i = 0; i < sizes.size(); ++i) axis.strides[i] *= sizes[i];
  }
  return axes;
}

inline gemm_calls gemm_calls_of(const product& op) {
  gemm_calls plan{.bias_form = bias_kind_of(op), .compute = cublas_compute_type(op.compute_type())};
  if (plan.compute == CUBLAS_COMPUTE_64F) plan.scale_type = CUDA_R_64F;
  if (op.c == dtype::i32) plan.scale_type = CUDA_R_32I;
  if ((plan.compute == CUBLAS_COMPUTE_32I) != !format_of(op.c).floating ||
      (plan.compute == CUBLAS_COMPUTE_64F) != (op.c == dtype::f64)) {
    throw unsupported{std::string{"cuBLAS does not multiply "} + name_of(op.compute_type()) +
                      " into " + name_of(op.c)};
  }

  // A vector is stored the same either way. These choices give the form that int8 and FP8 need.
  const bool trans_a = op.trans_a && op.m > 1;
  const bool trans_b = op.trans_b || op.n == 1;
  std::int64_t m = op.m;
  std::int64_t k = op.k;
  std::vector<joint_axis> axes = batch_axes(op);
  if (!axes.empty()) {
    // Frameworks fold a batch of rows into m, and a batch that is summed into k.
    const joint_axis inner = axes.back();
    const std::int64_t bias_stride =
        plan.bias_form == gemm_calls::bias_kind::matrix ? m * op.n.value() : 0;
    if (!trans_a && inner.strides == extents{m * k, 0, m * op.n.value(), bias_stride}) {
      m *= inner.size;
      axes.pop_back();
    } else if (trans_a && !trans_b && inner.strides == extents{m * k, k * op.n.value(), 0, 0}) {
      k *= inner.size;
      axes.pop_back();
    }
  }
  plan.matrices = {gemm_matrix_of(op.a, m, k, trans_a), gemm_matrix_of(op.b, k, op.n, trans_b),
                   gemm_matrix_of(op.c, m, op.n), gemm_matrix_of(op.c, m, op.n)};

  const auto batchable = [](const joint_axis& axis) {
    const bool fits = axis.size <= std::numeric_limits<std::int32_t>::max();
    return fits && axis.strides[gemm_calls::output] != 0 ? axis.size : 0;
  };
  const auto longest =
      std::max_element(axes.begin(), axes.end(),
                       [&](const auto& x, const auto& y) { return batchable(x) < batchable(y); });
  if (longest != axes.end() && batchable(*longest) > 0) {
    plan.batch = static_cast<std::int32_t>(longest->size);
    for (std::size_t i = 0; i < plan.matrices.size(); ++i)
      plan.matrices.at(i).batch_stride = longest->strides[i];
    axes.erase(longest);
  }
  for (const joint_axis& axis : axes) loop_over(plan, axis);
  return plan;
}

}  // namespace opcost::gpu::detail

#include "gemm.hpp"

namespace fake {
namespace {

bool is_fp8(cudaDataType type) { return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2; }

std::int64_t depth_of(const gemm& problem) {
  return problem.transpose_a ? problem.a.rows : problem.a.columns;
}

bool has_fp8_kernel(const gemm& problem) {
  const int capability = 10 * state().settings.major + state().settings.minor;
  const auto keeps_16_bytes = [](const matrix& x) {
    const auto size = static_cast<std::int64_t>(size_of(x.type));
    return x.rows * size % 16 == 0 && x.ld * size % 16 == 0;
  };
  const cudaDataType out = problem.c.type;  // D may be FP8, but C never is.
  return capability >= 89 && problem.compute == CUBLAS_COMPUTE_32F && is_fp8(problem.b.type) &&
         (problem.a.type != CUDA_R_8F_E5M2 || problem.b.type != CUDA_R_8F_E5M2) &&
         (out == CUDA_R_16F || out == CUDA_R_16BF || out == CUDA_R_32F) && problem.transpose_a &&
         !problem.transpose_b && keeps_16_bytes(problem.a) && keeps_16_bytes(problem.b) &&
         keeps_16_bytes(problem.d);
}

bool has_kernel(const gemm& problem) {
  const cudaDataType in = problem.a.type;
  const cudaDataType out = problem.d.type;
  if (problem.c.type != out && (out != CUDA_R_8F_E4M3 || !is_fp8(in))) return false;
  if (problem.bias.rows > 0) {
    const cudaDataType wanted = is_fp8(in) && out == CUDA_R_32F ? CUDA_R_16BF : out;
    if (in == CUDA_R_8I || problem.bias.type != wanted) return false;
  }
  if (is_fp8(in)) return has_fp8_kernel(problem);
  if (problem.b.type != in) return false;
  switch (problem.compute) {
    case CUBLAS_COMPUTE_64F: return in == CUDA_R_64F && out == in;
    case CUBLAS_COMPUTE_16F: return in == CUDA_R_16F && out == in;
    case CUBLAS_COMPUTE_32F_FAST_TF32: return in == CUDA_R_32F && out == in;
    case CUBLAS_COMPUTE_32I:
      return in == CUDA_R_8I && problem.a.ld % 4 == 0 && problem.b.ld % 4 == 0 &&
             (out == CUDA_R_32I || (out == in && problem.transpose_a && !problem.transpose_b));
    case CUBLAS_COMPUTE_32F:
      return (in == CUDA_R_32F || in == CUDA_R_16F || in == CUDA_R_16BF) &&
             (out == in || out == CUDA_R_32F);
    default: return false;
  }
}

/// Element (i, j) of item `item` of op(x) is at [(item * rows + i) * columns + j].
std::vector<double> unpack(const matrix& x, bool transposed, bool tf32) {
  const std::byte* const data = host_view(x.extent());
  std::vector<double> values;
  for (std::int64_t item = 0; item < x.batch; ++item) {
    for (std::int64_t i = 0; i < (transposed ? x.columns : x.rows); ++i) {
      for (std::int64_t j = 0; j < (transposed ? x.rows : x.columns); ++j) {
        const double value =
            load(x.type, data + (transposed ? x.offset(item, j, i) : x.offset(item, i, j)));
        values.push_back(tf32 ? to_tf32(value) : value);
      }
    }
  }
  return values;
}

void multiply(const gemm& problem) {
  const bool tf32 = problem.compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  const auto a_rows = unpack(problem.a, problem.transpose_a, tf32);
  const auto b_columns = unpack(problem.b, !problem.transpose_b, tf32);
  const auto element = [](const matrix& x, auto... index) {
    return load(x.type, host_view(x.extent()) + x.offset(index...));
  };
  const matrix& d = problem.d;
  const std::int64_t depth = depth_of(problem);
  for (std::int64_t item = 0; item < d.batch; ++item) {
    for (std::int64_t i = 0; i < d.rows; ++i) {
      for (std::int64_t j = 0; j < d.columns; ++j) {
        const double* const row = a_rows.data() + (item * d.rows + i) * depth;
        const double* const column = b_columns.data() + (item * d.columns + j) * depth;
        double sum = 0;
        for (std::int64_t l = 0; l < depth; ++l) sum += problem.alpha * row[l] * column[l];
        if (problem.beta != 0) sum += problem.beta * element(problem.c, item, i, j);
        if (problem.bias.rows > 0) sum += element(problem.bias, 0, i, 0);
        if (problem.activation == CUBLASLT_EPILOGUE_RELU) sum = std::max(sum, 0.0);
        if (problem.activation == CUBLASLT_EPILOGUE_GELU) sum = gelu_by_tanh(sum);
        store(d.type, host_view(d.extent()) + d.offset(item, i, j), sum);
      }
    }
  }
}

}  // namespace

cudaDataType scale_type(cublasComputeType_t compute, cudaDataType output) {
  if (compute == CUBLAS_COMPUTE_64F) return CUDA_R_64F;
  if (compute == CUBLAS_COMPUTE_32I && output != CUDA_R_8I) return CUDA_R_32I;
  return compute == CUBLAS_COMPUTE_16F ? CUDA_R_16F : CUDA_R_32F;
}

cublasStatus_t check_shapes_and_types(const gemm& problem) {
  const matrix& a = problem.a;
  const matrix& b = problem.b;
  const matrix& c = problem.c;
  const matrix& d = problem.d;
  for (const matrix* x : {&a, &b, &c, &d}) {
    const bool broadcast = x == &c && c.ld == 0 && (c.data == nullptr || c.data != d.data);
    if (x->rows < 1 || x->columns < 1 || (x->ld < x->rows && !broadcast) || x->batch != d.batch) {
      return misuse(CUBLAS_STATUS_INVALID_VALUE, "gemm: a size, leading dimension or batch count");
    }
  }
  const bool agree = (problem.transpose_a ? a.columns : a.rows) == d.rows &&
                     (problem.transpose_b ? b.rows : b.columns) == d.columns &&
                     (problem.transpose_b ? b.columns : b.rows) == depth_of(problem) &&
                     c.rows == d.rows && c.columns == d.columns;
  if (!agree) return misuse(CUBLAS_STATUS_INVALID_VALUE, "gemm: the shapes disagree");
  if (d.batch > 1 && d.batch_stride < d.ld * (d.columns - 1) + d.rows) {
    return misuse(CUBLAS_STATUS_INVALID_VALUE, "gemm: the outputs of a batch overlap");
  }
  return has_kernel(problem) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t submit_gemm(const gemm& problem, cudaStream_t stream, range workspace) {
  if (const auto status = check_shapes_and_types(problem)) return status;
  if (!is_aligned(workspace.data, 256) || (workspace.bytes > 0 && !is_device_memory(workspace))) {
    return misuse(CUBLAS_STATUS_INVALID_VALUE, "gemm: the workspace is misaligned or too short");
  }
  const matrix& d = problem.d;
  const auto macs = static_cast<double>(d.batch * d.rows * d.columns * depth_of(problem));
  work kernel{.name = "gemm of type " + std::to_string(problem.a.type),
              .flops = 2 * macs,
              .touches = {problem.a.extent(), problem.b.extent(), d.extent()}};
  if (problem.beta != 0 && problem.c.data != d.data) kernel.touches.push_back(problem.c.extent());
  if (problem.bias.rows > 0) kernel.touches.push_back(problem.bias.extent());
  if (macs <= most_work_computed) kernel.compute = [problem] { multiply(problem); };
  return submit(stream, std::move(kernel)) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                          : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // namespace fake

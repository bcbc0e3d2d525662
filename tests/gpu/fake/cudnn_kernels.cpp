// Runs cuDNN graphs one operation at a time, in doubles, following the strides that they state.

#include <numbers>

#include "grid.hpp"

namespace fake {
namespace {

double pointwise_value(cudnnPointwiseMode_t mode, double x, double b, double t) {
  switch (mode) {
    case CUDNN_POINTWISE_ADD: return x + b;
    case CUDNN_POINTWISE_SUB: return x - b;
    case CUDNN_POINTWISE_MUL: return x * b;
    case CUDNN_POINTWISE_DIV: return x / b;
    case CUDNN_POINTWISE_MAX: return std::max(x, b);
    case CUDNN_POINTWISE_MIN: return std::min(x, b);
    case CUDNN_POINTWISE_POW: return std::pow(x, b);
    case CUDNN_POINTWISE_IDENTITY: return x;
    case CUDNN_POINTWISE_ABS: return std::abs(x);
    case CUDNN_POINTWISE_NEG: return -x;
    case CUDNN_POINTWISE_EXP: return std::exp(x);
    case CUDNN_POINTWISE_LOG: return std::log(x);
    case CUDNN_POINTWISE_SIN: return std::sin(x);
    case CUDNN_POINTWISE_COS: return std::cos(x);
    case CUDNN_POINTWISE_ERF: return std::erf(x);
    case CUDNN_POINTWISE_SQRT: return std::sqrt(x);
    case CUDNN_POINTWISE_RSQRT: return 1 / std::sqrt(x);
    case CUDNN_POINTWISE_RECIPROCAL: return 1 / x;
    case CUDNN_POINTWISE_RELU_FWD: return std::max(x, 0.0);
    case CUDNN_POINTWISE_TANH_FWD: return std::tanh(x);
    case CUDNN_POINTWISE_SIGMOID_FWD: return 1 / (1 + std::exp(-x));
    case CUDNN_POINTWISE_SWISH_FWD: return x / (1 + std::exp(-x));
    case CUDNN_POINTWISE_GELU_FWD: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case CUDNN_POINTWISE_GELU_APPROX_TANH_FWD: return gelu_by_tanh(x);
    case CUDNN_POINTWISE_CMP_GE: return x >= b ? 1 : 0;
    case CUDNN_POINTWISE_CMP_GT: return x > b ? 1 : 0;
    case CUDNN_POINTWISE_BINARY_SELECT: return t != 0 ? x : b;
    default: return misuse(std::nan(""), "the fake lacks this pointwise mode");
  }
}

void softmax_along(grid& x, std::size_t axis) {
  sizes kept = x.dims;
  kept[axis] = 1;
  grid sums{kept};
  for_each_index(x.dims, [&](const sizes& i) { sums[i] += x[i] = std::exp(x[i]); });
  for_each_index(x.dims, [&](const sizes& i) { x[i] /= sums[i]; });
}

/// c = a b (or a times b transposed) on {batch, head, row, column}; heads of b may be shared.
void multiply_heads(grid& a, grid& b, bool transposed, grid& c) {
  for_each_index(c.dims, [&](const sizes& i) {
    const std::int64_t head = i[1] / (a.dims[1] / b.dims[1]);
    double sum = 0;
    for (std::int64_t l = 0; l < a.dims[3]; ++l) {
      sum += a[{i[0], i[1], i[2], l}] *
             (transposed ? b[{i[0], head, i[3], l}] : b[{i[0], head, l, i[3]}]);
    }
    c[i] = sum;
  });
}

double neutral_for(cudnnReduceTensorOp_t how) {
  if (how == CUDNN_REDUCE_TENSOR_MAX) return -HUGE_VAL;
  if (how == CUDNN_REDUCE_TENSOR_MIN) return HUGE_VAL;
  return how == CUDNN_REDUCE_TENSOR_MUL ? 1 : 0;
}

/// Folds x into y. Along each axis, equal runs of neighbours share an element of y.
void fold(cudnnReduceTensorOp_t how, grid& x, grid& y) {
  const double share = static_cast<double>(y.values.size()) / static_cast<double>(x.values.size());
  for_each_index(x.dims, [&](sizes i) {
    const double term = x[i];
    for (std::size_t axis = 0; axis < i.size(); ++axis) i[axis] /= x.dims[axis] / y.dims[axis];
    switch (how) {
      case CUDNN_REDUCE_TENSOR_ADD: y[i] += term; break;
      case CUDNN_REDUCE_TENSOR_AVG: y[i] += share * term; break;
      case CUDNN_REDUCE_TENSOR_MUL: y[i] *= term; break;
      case CUDNN_REDUCE_TENSOR_MAX: y[i] = std::max(y[i], term); break;
      case CUDNN_REDUCE_TENSOR_MIN: y[i] = std::min(y[i], term); break;
      default: y[i] = misuse(std::nan(""), "the fake lacks this reduction");
    }
  });
}

/// Calls `visit` with the indices into x and y of every tap that is not in the padding.
template <class Visit>
void for_each_tap(const cudnnPoolingStruct& pooling, const sizes& x, const sizes& y, Visit visit) {
  for_each_index(y, [&](const sizes& iy) {
    for_each_index(pooling.window, [&](const sizes& tap) {
      sizes ix = iy;
      for (std::size_t d = 0; d < tap.size(); ++d) {
        ix[d + 2] = iy[d + 2] * pooling.stride[d] + tap[d] - pooling.padding[d];
        if (ix[d + 2] < 0 || ix[d + 2] >= x[d + 2]) return;
      }
      visit(ix, iy);
    });
  });
}

bool is_too_large(const sizes& dims) {
  return 20 * static_cast<double>(volume(dims)) > most_work_computed;
}

struct interpreter {
  std::map<const descriptor*, grid> values;
  bool folds_into_memory;  ///< A plain reduction's engine is not known to clear its output.
  std::set<const descriptor*> written{};
  const descriptor* operation = nullptr;

  grid& in(cudnnBackendAttributeName_t name) { return values.at(&operation->linked(name)); }

  grid optional_in(cudnnBackendAttributeName_t name, double otherwise) {
    return operation->has(name) ? in(name) : grid{{}, otherwise};
  }

  grid& out(const descriptor& tensor, double start = 0) {
    written.insert(&tensor);
    return values[&tensor] = grid{tensor.dims(), start};
  }

  grid& out(cudnnBackendAttributeName_t name, double start = 0) {
    return out(operation->linked(name), start);
  }

  void convolve(const convolution& c) {
    out(*c.result);
    grid& x = values.at(c.x);
    grid& w = values.at(c.w);
    grid& y = values.at(c.y);
    const auto stride = c.window->all<std::int64_t>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
    const auto padding = c.window->all<std::int64_t>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
    const auto dilation = c.window->all<std::int64_t>(CUDNN_ATTR_CONVOLUTION_DILATIONS);
    const std::int64_t filters_per_group = w.dims[0] / (x.dims[1] / w.dims[1]);
    sizes places = y.dims;
    places[1] = 1;
    for_each_index(w.dims, [&](const sizes& iw) {
      for_each_index(places, [&](sizes iy) {
        iy[1] = iw[0];
        sizes ix = iy;
        ix[1] = iw[0] / filters_per_group * w.dims[1] + iw[1];
        for (std::size_t d = 2; d < ix.size(); ++d) {
          ix[d] = iy[d] * stride[d - 2] + iw[d] * dilation[d - 2] - padding[d - 2];
          if (ix[d] < 0 || ix[d] >= x.dims[d]) return;
        }
        if (c.result == c.y) y[iy] += x[ix] * w[iw];
        if (c.result == c.x) x[ix] += y[iy] * w[iw];
        if (c.result == c.w) w[iw] += y[iy] * x[ix];
      });
    });
  }

  void pointwise() {
    const descriptor& function = operation->linked(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const auto mode = function.one<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
    grid& x = in(CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    grid b = optional_in(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, std::nan(""));
    grid t = optional_in(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, 0);
    grid& y = out(CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    for_each_index(y.dims, [&](const sizes& i) {
      y[i] = mode == CUDNN_POINTWISE_GEN_INDEX
                 ? static_cast<double>(i.at(function.one<std::size_t>(CUDNN_ATTR_POINTWISE_AXIS)))
                 : pointwise_value(mode, x[i], b[i], t[i]);
    });
  }

  void reduce() {
    const auto how = operation->linked(CUDNN_ATTR_OPERATION_REDUCTION_DESC)
                         .one<cudnnReduceTensorOp_t>(CUDNN_ATTR_REDUCTION_OPERATOR);
    const descriptor& y = operation->linked(CUDNN_ATTR_OPERATION_REDUCTION_YDESC);
    written.insert(&y);
    fold(how, in(CUDNN_ATTR_OPERATION_REDUCTION_XDESC),
         folds_into_memory ? values.at(&y) : out(y, neutral_for(how)));
  }

  void transpose() {
    grid& x = in(CUDNN_ATTR_OPERATION_RESHAPE_XDESC);
    grid& y = out(CUDNN_ATTR_OPERATION_RESHAPE_YDESC);
    for_each_index(y.dims, [&](const sizes& i) { y[i] = x[{i[0], i[1], i[3], i[2]}]; });
  }

  void attend() {
    grid& q = in(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC);
    grid& k = in(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC);
    grid scores{{q.dims[0], q.dims[1], q.dims[2], k.dims[2]}};
    multiply_heads(q, k, true, scores);
    for (double& score : scores.values)
      score *= in(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC)[{0, 0, 0, 0}];
    softmax_along(scores, 3);
    multiply_heads(scores, in(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC), false,
                   out(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC));
  }

  void normalize() {
    const auto mode = operation->one<cudnnBackendNormMode_t>(CUDNN_ATTR_OPERATION_NORM_FWD_MODE);
    grid& x = in(CUDNN_ATTR_OPERATION_NORM_FWD_XDESC);
    sizes kept(x.dims.size(), 1);
    const std::size_t axis = mode == CUDNN_BATCH_NORM ? 1 : 0;
    kept[axis] = x.dims[axis];
    const double share = static_cast<double>(volume(kept)) / static_cast<double>(volume(x.dims));
    grid mean{kept};
    grid variance{kept, in(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC).values.at(0)};
    if (mode != CUDNN_RMS_NORM)
      for_each_index(x.dims, [&](const sizes& i) { mean[i] += share * x[i]; });
    for_each_index(x.dims,
                   [&](const sizes& i) { variance[i] += share * std::pow(x[i] - mean[i], 2); });
    grid inverse = variance;
    for (double& value : inverse.values) value = 1 / std::sqrt(value);

    grid scale = optional_in(CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, 1);
    grid bias = optional_in(CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, 0);
    grid& y = out(CUDNN_ATTR_OPERATION_NORM_FWD_YDESC);
    for_each_index(
        x.dims, [&](const sizes& i) { y[i] = (x[i] - mean[i]) * inverse[i] * scale[i] + bias[i]; });
    for (const auto& [name, result] :
         {std::pair{CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, &mean},
          std::pair{CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, &inverse}}) {
      if (operation->has(name)) out(name) = *result;
    }
  }

  void run(const descriptor& next) {
    operation = &next;
    switch (next.type) {
      case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return pointwise();
      case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: return reduce();
      case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR: return transpose();
      case CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR: return normalize();
      case CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR: return attend();
      case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
        return multiply_heads(in(CUDNN_ATTR_OPERATION_MATMUL_ADESC),
                              in(CUDNN_ATTR_OPERATION_MATMUL_BDESC), false,
                              out(CUDNN_ATTR_OPERATION_MATMUL_CDESC));
      default: return convolve(convolution::of(next).value());
    }
  }
};

}  // namespace

work graph_kernel(const descriptor& graph, const std::map<std::int64_t, void*>& data, bool tf32) {
  const auto operations = operations_of(graph);
  work kernel{.name = "cuDNN graph " + std::to_string(operations.front()->type)};
  std::map<const descriptor*, stored> memory;
  std::map<const descriptor*, grid> constants;  // Taken at launch, as a kernel's arguments are.
  double elements = 0;
  for (const descriptor* tensor : tensors_of(graph)) {
    elements += static_cast<double>(volume(tensor->dims()));
    if (tensor->flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) continue;
    const stored place{tensor->one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE), tensor->dims(),
                       tensor->strides(),
                       data.at(tensor->one<std::int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID))};
    if (tensor->flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE)) {
      constants[tensor] = grid{place.dims, load(place.type, place.data)};
    } else {
      kernel.touches.push_back(place.extent());
      memory.emplace(tensor, place);
    }
  }
  if (const auto c = convolution::of(*operations.front())) {
    const std::int64_t macs = volume(c->y->dims()) / c->y->dims()[1] * volume(c->w->dims());
    kernel.flops = 2 * static_cast<double>(macs);
  }
  if (kernel.flops + 20 * elements > 2 * most_work_computed) return kernel;

  kernel.compute = [=, folds_into_memory = is_plain_reduction(graph)] {
    interpreter machine{constants, folds_into_memory};
    for (const auto& [tensor, place] : memory) {
      grid& all = machine.values[tensor] = place.read();
      if (tf32) std::transform(all.values.begin(), all.values.end(), all.values.begin(), to_tf32);
    }
    for (const descriptor* operation : operations) machine.run(*operation);
    for (const auto& [tensor, place] : memory) {
      if (machine.written.contains(tensor)) place.write(machine.values.at(tensor));
    }
  };
  return kernel;
}

work softmax_kernel(cudnnDataType_t type, const sizes& dims, const void* x, void* y,
                    bool logarithm) {
  const sizes strides{dims[1] * dims[2], dims[2], 1};
  const stored from{type, dims, strides, x};
  const stored to{type, dims, strides, y};
  work kernel{.name = "cuDNN softmax", .touches = {from.extent(), to.extent()}};
  if (is_too_large(dims)) return kernel;
  kernel.compute = [=] {
    grid all = from.read();
    softmax_along(all, 1);
    for (double& value : all.values) value = logarithm ? std::log(value) : value;
    to.write(all);
  };
  return kernel;
}

work reduction_kernel(cudnnReduceTensorOp_t how, const stored& x, const stored& y) {
  work kernel{.name = "cuDNN reduction", .touches = {x.extent(), y.extent()}};
  if (is_too_large(x.dims)) return kernel;
  kernel.compute = [=] {
    grid terms = x.read();
    grid results{y.dims, neutral_for(how)};
    fold(how, terms, results);
    y.write(results);
  };
  return kernel;
}

work pooling_kernel(const cudnnPoolingStruct& pooling, const stored& x, const stored& y) {
  work kernel{.name = "cuDNN pooling", .touches = {x.extent(), y.extent()}};
  if (is_too_large(x.dims)) return kernel;
  kernel.compute = [=] {
    const bool is_max = pooling.mode == CUDNN_POOLING_MAX;
    const auto taps = static_cast<double>(volume(pooling.window));
    grid from = x.read();
    grid to{y.dims, is_max ? -HUGE_VAL : 0};
    for_each_tap(pooling, x.dims, y.dims, [&](const sizes& ix, const sizes& iy) {
      to[iy] = is_max ? std::max(to[iy], from[ix]) : to[iy] + from[ix] / taps;
    });
    y.write(to);
  };
  return kernel;
}

/// cuDNN does not say which of equal maxima gets the gradient, so here they all do.
work pooling_gradient_kernel(const cudnnPoolingStruct& pooling, const stored& x, const stored& y,
                             const stored& dy, const stored& dx) {
  work kernel{.name = "cuDNN pooling gradient",
              .touches = {x.extent(), y.extent(), dy.extent(), dx.extent()}};
  if (is_too_large(x.dims)) return kernel;
  kernel.compute = [=] {
    const auto taps = static_cast<double>(volume(pooling.window));
    grid input = x.read();
    grid output = y.read();
    grid from = dy.read();
    grid to{dx.dims};
    for_each_tap(pooling, x.dims, y.dims, [&](const sizes& ix, const sizes& iy) {
      if (pooling.mode != CUDNN_POOLING_MAX) {
        to[ix] += from[iy] / taps;
      } else if (input[ix] == output[iy]) {
        to[ix] += from[iy];
      }
    });
    dx.write(to);
  };
  return kernel;
}

}  // namespace fake

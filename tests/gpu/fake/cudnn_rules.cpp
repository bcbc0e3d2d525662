// Which attributes each cuDNN descriptor takes, and what it checks when it is finalized.

#include "cudnn.hpp"

namespace fake {
namespace {

constexpr auto linked = CUDNN_TYPE_BACKEND_DESCRIPTOR;
constexpr auto int64 = CUDNN_TYPE_INT64;
constexpr bool may_lack = false;

std::vector<attribute_rule> convolution_rules(cudnnBackendAttributeName_t alpha) {
  // Each kind of convolution numbers its attributes alike: alpha, beta, and then four links.
  std::vector<attribute_rule> rules;
  rules.reserve(6);
  for (int i = 0; i < 6; ++i) {
    rules.push_back(
        {static_cast<cudnnBackendAttributeName_t>(alpha + i), i < 2 ? CUDNN_TYPE_FLOAT : linked});
  }
  return rules;
}

bool broadcasts_to(const sizes& dims, const sizes& target) {
  return std::equal(dims.begin(), dims.end(), target.begin(), target.end(),
                    [](std::int64_t from, std::int64_t to) { return from == 1 || from == to; });
}

bool is_valid_tensor(const descriptor& tensor) {
  const sizes dims = tensor.dims();
  const sizes strides = tensor.strides();
  return dims.size() == strides.size() && dims.size() <= CUDNN_DIM_MAX &&
         *std::min_element(dims.begin(), dims.end()) > 0 &&
         *std::min_element(strides.begin(), strides.end()) > 0;
}

bool is_valid_pointwise(const descriptor& operation) {
  const sizes y = operation.linked(CUDNN_ATTR_OPERATION_POINTWISE_YDESC).dims();
  const auto fits = [&](cudnnBackendAttributeName_t name) {
    return !operation.has(name) || broadcasts_to(operation.linked(name).dims(), y);
  };
  return fits(CUDNN_ATTR_OPERATION_POINTWISE_XDESC) && fits(CUDNN_ATTR_OPERATION_POINTWISE_BDESC) &&
         fits(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
}

bool is_valid_matmul(const descriptor& operation) {
  const sizes a = operation.linked(CUDNN_ATTR_OPERATION_MATMUL_ADESC).dims();
  const sizes b = operation.linked(CUDNN_ATTR_OPERATION_MATMUL_BDESC).dims();
  return a.size() == 4 && b.size() == 4 && a[1] % b[1] == 0 && a[3] == b[2] &&
         operation.linked(CUDNN_ATTR_OPERATION_MATMUL_CDESC).dims() ==
             sizes{a[0], a[1], a[2], b[3]};
}

bool is_valid_reduction(const descriptor& operation) {
  const sizes x = operation.linked(CUDNN_ATTR_OPERATION_REDUCTION_XDESC).dims();
  const sizes y = operation.linked(CUDNN_ATTR_OPERATION_REDUCTION_YDESC).dims();
  return std::equal(x.begin(), x.end(), y.begin(), y.end(),
                    [](std::int64_t from, std::int64_t to) { return from % to == 0; });
}

/// The one reshape that attention's engines take: a view with rows and columns exchanged.
bool is_transposition(const descriptor& operation) {
  const descriptor& x = operation.linked(CUDNN_ATTR_OPERATION_RESHAPE_XDESC);
  const descriptor& y = operation.linked(CUDNN_ATTR_OPERATION_RESHAPE_YDESC);
  const auto exchanged = [](const sizes& s) { return sizes{s.at(0), s.at(1), s.at(3), s.at(2)}; };
  return y.flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL) && y.dims() == exchanged(x.dims()) &&
         y.strides() == exchanged(x.strides());
}

bool has_distinct_ids(const descriptor& graph) {
  std::set<std::int64_t> ids;
  const auto tensors = tensors_of(graph);
  for (const descriptor* tensor : tensors)
    ids.insert(tensor->one<std::int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID));
  return ids.size() == tensors.size();
}

}  // namespace

const std::vector<attribute_rule>& rules_of(cudnnBackendDescriptorType_t type) {
  static const std::map<cudnnBackendDescriptorType_t, std::vector<attribute_rule>> table{
      {CUDNN_BACKEND_TENSOR_DESCRIPTOR,
       {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE},
        {CUDNN_ATTR_TENSOR_DIMENSIONS, int64},
        {CUDNN_ATTR_TENSOR_STRIDES, int64},
        {CUDNN_ATTR_TENSOR_UNIQUE_ID, int64},
        {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, int64},
        {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, may_lack},
        {CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, may_lack}}},
      {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
       {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE},
        {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE},
        {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, int64},
        {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, int64},
        {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, int64},
        {CUDNN_ATTR_CONVOLUTION_DILATIONS, int64},
        {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, int64}}},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
       convolution_rules(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA)},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
       convolution_rules(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA)},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
       convolution_rules(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA)},
      {CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
       {{CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE},
        {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE},
        {CUDNN_ATTR_POINTWISE_AXIS, int64, may_lack}}},
      {CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
       {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, linked},
        {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, linked},
        {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, linked},
        {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, linked, may_lack},
        {CUDNN_ATTR_OPERATION_POINTWISE_TDESC, linked, may_lack}}},
      {CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
       {{CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE},
        {CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE}}},
      {CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
       {{CUDNN_ATTR_OPERATION_REDUCTION_DESC, linked},
        {CUDNN_ATTR_OPERATION_REDUCTION_XDESC, linked},
        {CUDNN_ATTR_OPERATION_REDUCTION_YDESC, linked}}},
      {CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR,
       {{CUDNN_ATTR_OPERATION_RESHAPE_XDESC, linked},
        {CUDNN_ATTR_OPERATION_RESHAPE_YDESC, linked}}},
      {CUDNN_BACKEND_MATMUL_DESCRIPTOR, {{CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE}}},
      {CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
       {{CUDNN_ATTR_OPERATION_MATMUL_DESC, linked},
        {CUDNN_ATTR_OPERATION_MATMUL_ADESC, linked},
        {CUDNN_ATTR_OPERATION_MATMUL_BDESC, linked},
        {CUDNN_ATTR_OPERATION_MATMUL_CDESC, linked}}},
      {CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR,
       {{CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, linked},
        {CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, linked},
        {CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, linked},
        {CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, linked},
        {CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC, linked}}},
      {CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR,
       {{CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE},
        {CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE},
        {CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, linked},
        {CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, linked},
        {CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, linked},
        {CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, linked, may_lack},
        {CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, linked, may_lack},
        {CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, linked, may_lack},
        {CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, linked, may_lack}}},
      {CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
       {{CUDNN_ATTR_OPERATIONGRAPH_OPS, linked},
        {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE}}},
      {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
       {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, linked},
        {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE}}},
      {CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, {}},
      {CUDNN_BACKEND_ENGINE_DESCRIPTOR, {}},
      {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
       {{CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, linked},
        {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE}}},
      {CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
       {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, int64},
        {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR},
        {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR}}},
  };
  return table.at(type);
}

bool is_consistent(const descriptor& d) {
  switch (d.type) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR: return is_valid_tensor(d);
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return is_valid_pointwise(d);
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: return is_valid_matmul(d);
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: return is_valid_reduction(d);
    case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR: return is_transposition(d);
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR: return has_distinct_ids(d);
    default: break;
  }
  const auto c = convolution::of(d);
  return !c || c->shapes_agree();
}

std::optional<convolution> convolution::of(const descriptor& operation) {
  const auto at = [&](cudnnBackendAttributeName_t name) { return &operation.linked(name); };
  if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) {
    const auto* const y = at(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y);
    return convolution{at(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X),
                       at(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W), y,
                       at(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC), y};
  }
  if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) {
    const auto* const x = at(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX);
    return convolution{x, at(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W),
                       at(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY),
                       at(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC), x};
  }
  if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR) {
    const auto* const w = at(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW);
    return convolution{at(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X), w,
                       at(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY),
                       at(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC), w};
  }
  return std::nullopt;
}

bool convolution::shapes_agree() const {
  const sizes input = x->dims();
  const sizes filter = w->dims();
  const auto spatial = window->one<std::size_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
  if (spatial < 2 || input.size() != spatial + 2 || filter.size() != input.size() ||
      input[1] % filter[1] != 0 || filter[0] % (input[1] / filter[1]) != 0 ||
      window->one<int>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) != CUDNN_CROSS_CORRELATION) {
    return false;
  }
  sizes output{input[0], filter[0]};
  for (std::size_t d = 0; d < spatial; ++d) {
    const auto of = [&](cudnnBackendAttributeName_t name) {
      return window->all<std::int64_t>(name).at(d);
    };
    const std::int64_t padded = input[d + 2] + of(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS) +
                                of(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS);
    const std::int64_t reach = (filter[d + 2] - 1) * of(CUDNN_ATTR_CONVOLUTION_DILATIONS) + 1;
    output.push_back((padded - reach) / of(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES) + 1);
  }
  return output == y->dims();
}

std::vector<const descriptor*> operations_of(const descriptor& graph) {
  std::vector<const descriptor*> operations;
  for (const void* handle : graph.all<void*>(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
    operations.push_back(static_cast<const descriptor*>(handle));
  }
  return operations;
}

bool is_plain_reduction(const descriptor& graph) {
  const auto operations = operations_of(graph);
  return operations.size() <= 2 &&
         operations.back()->type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR;
}

std::set<const descriptor*> tensors_of(const descriptor& graph) {
  std::set<const descriptor*> tensors;
  for (const descriptor* operation : operations_of(graph)) {
    for (const attribute_rule& rule : rules_of(operation->type)) {
      if (rule.tag != linked || !operation->has(rule.name)) continue;
      const descriptor& other = operation->linked(rule.name);
      if (other.type == CUDNN_BACKEND_TENSOR_DESCRIPTOR) tensors.insert(&other);
    }
  }
  return tensors;
}

}  // namespace fake

// cuDNN's graph interface.

#include "cudnn.hpp"

namespace fake {
namespace {

constexpr const char* descriptor_kind = "cuDNN descriptor";

descriptor* finalized(const void* handle) {
  auto* const found = find<descriptor>(handle, descriptor_kind);
  return found != nullptr && found->finalized ? found : nullptr;
}

std::size_t size_of_tag(cudnnBackendAttributeType_t tag) {
  if (tag == CUDNN_TYPE_BOOLEAN) return 1;
  const bool wide = tag == CUDNN_TYPE_INT64 || tag == CUDNN_TYPE_DOUBLE ||
                    tag == CUDNN_TYPE_HANDLE || tag == CUDNN_TYPE_VOID_PTR ||
                    tag == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  return wide ? 8 : 4;
}

bool has_note(const engine& chosen, cudnnBackendNumericalNote_t note) {
  return std::find(chosen.notes.begin(), chosen.notes.end(), note) != chosen.notes.end();
}

std::size_t workspace_of(const descriptor& plan) {
  const engine& chosen = plan.linked(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).choice;
  return has_note(chosen, CUDNN_NUMERICAL_NOTE_WINOGRAD) ? 1 << 20 : 2048;
}

bool is_f32_convolution(const descriptor& graph) {
  const auto c = convolution::of(*operations_of(graph).front());
  return c && c->x->one<int>(CUDNN_ATTR_TENSOR_DATA_TYPE) == CUDNN_DATA_FLOAT;
}

/// The engine writes floats, takes four axes, and neither multiplies nor averages.
bool has_reduction_engine(const descriptor& reduction) {
  const descriptor& y = reduction.linked(CUDNN_ATTR_OPERATION_REDUCTION_YDESC);
  const int how =
      reduction.linked(CUDNN_ATTR_OPERATION_REDUCTION_DESC).one<int>(CUDNN_ATTR_REDUCTION_OPERATOR);
  return y.one<int>(CUDNN_ATTR_TENSOR_DATA_TYPE) == CUDNN_DATA_FLOAT && y.dims().size() == 4 &&
         how != CUDNN_REDUCE_TENSOR_MUL && how != CUDNN_REDUCE_TENSOR_AVG;
}

/// As in the real library, a tensor-core engine comes first, for f32 and pointwise graphs too.
std::vector<engine> engines_for(const descriptor& heuristic) {
  const descriptor& graph = heuristic.linked(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  const machine& settings = state().settings;
  if (settings.cudnn_needs_fallback &&
      heuristic.one<int>(CUDNN_ATTR_ENGINEHEUR_MODE) != CUDNN_HEUR_MODE_FALLBACK) {
    return {};
  }
  if (is_plain_reduction(graph) && !has_reduction_engine(*operations_of(graph).back())) return {};
  const engine tensor_cores{&graph, 1, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}};
  if (!convolution::of(*operations_of(graph).front())) return {tensor_cores, tensor_cores};
  std::vector<engine> offered{
      tensor_cores, {&graph, 2, {CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS}}, {&graph, 3}};
  if (settings.cudnn_prefers_winograd) {
    offered.insert(offered.begin(), {&graph, 4, {CUDNN_NUMERICAL_NOTE_WINOGRAD}});
  }
  return offered;
}

cudnnStatus_t hand_out(const std::vector<engine>& engines, cudnnBackendDescriptorType_t type,
                       std::int64_t capacity, std::int64_t* count, void* handles) {
  *count = std::min(capacity, static_cast<std::int64_t>(engines.size()));
  for (std::int64_t i = 0; i < *count; ++i) {
    auto* const target = find<descriptor>(static_cast<void**>(handles)[i], descriptor_kind);
    if (target == nullptr || target->type != type || target->finalized) {
      return bad_parameter("results need fresh descriptors of the right type");
    }
    target->choice = engines[static_cast<std::size_t>(i)];
    target->finalized = true;
  }
  return CUDNN_STATUS_SUCCESS;
}

template <class T>
cudnnStatus_t hand_out(const std::vector<T>& values, std::int64_t capacity, std::int64_t* count,
                       void* out) {
  *count = static_cast<std::int64_t>(values.size());
  std::copy_n(values.begin(), std::min(capacity, *count), static_cast<T*>(out));
  return CUDNN_STATUS_SUCCESS;
}

/// Each stored tensor of the graph, and nothing else, needs a pointer of the right kind.
bool binds_all(const descriptor& graph, const std::map<std::int64_t, void*>& data) {
  std::size_t bound = 0;
  for (const descriptor* tensor : tensors_of(graph)) {
    if (finalized(tensor) == nullptr) return false;
    if (tensor->flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) continue;
    const auto entry = data.find(tensor->one<std::int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID));
    if (entry == data.end() || entry->second == nullptr) return false;
    const bool on_device = !tensor->flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE);
    const auto alignment = tensor->one<std::size_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
    if (is_device_memory({entry->second, 1}) != on_device) return false;
    if (on_device && !is_aligned(entry->second, alignment)) return false;
    ++bound;
  }
  return bound == data.size();
}

}  // namespace
}  // namespace fake

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t* descriptor) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  if (descriptorType == CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR && cudnnGetVersion() < 91301) {
    return fake::bad_parameter("this version has no attention operation");
  }
  *descriptor = fake::create<fake::descriptor>(fake::descriptor_kind, {.type = descriptorType});
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return fake::destroy(__func__, descriptor, fake::descriptor_kind);
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t elementCount, const void* arrayOfElements) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  auto* const target = fake::find<fake::descriptor>(descriptor, fake::descriptor_kind);
  if (target == nullptr || target->finalized) return fake::bad_parameter("set a closed descriptor");
  const auto& rules = fake::rules_of(target->type);
  const auto allows = [&](const fake::attribute_rule& rule) {
    // Alpha and beta may also be doubles.
    const bool widened = rule.tag == CUDNN_TYPE_FLOAT && attributeType == CUDNN_TYPE_DOUBLE;
    return rule.name == attributeName && (rule.tag == attributeType || widened);
  };
  if (elementCount < 1 || std::none_of(rules.begin(), rules.end(), allows)) {
    return fake::bad_parameter("attribute " + std::to_string(attributeName) + " does not fit");
  }
  const auto* const first = static_cast<const std::byte*>(arrayOfElements);
  const auto bytes = static_cast<size_t>(elementCount) * fake::size_of_tag(attributeType);
  target->attributes[attributeName].assign(first, first + bytes);
  if (attributeType != CUDNN_TYPE_BACKEND_DESCRIPTOR) return CUDNN_STATUS_SUCCESS;
  const auto others = target->all<void*>(attributeName);
  return std::all_of(others.begin(), others.end(), fake::finalized)
             ? CUDNN_STATUS_SUCCESS
             : fake::bad_parameter("linked to a descriptor that is not finalized");
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  auto* const target = fake::find<fake::descriptor>(descriptor, fake::descriptor_kind);
  if (target == nullptr || target->finalized)
    return fake::bad_parameter("finalized a closed descriptor");
  for (const auto& rule : fake::rules_of(target->type)) {
    if (rule.required && !target->has(rule.name)) {
      return fake::bad_parameter("attribute " + std::to_string(rule.name) + " is missing");
    }
  }
  if (!fake::is_consistent(*target)) return fake::bad_parameter("shapes disagree");
  if (target->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    if (fake::check_unsafe_call("planning") != cudaSuccess) return CUDNN_STATUS_INTERNAL_ERROR;
    if (fake::state().settings.cudnn_broken_plans-- > 0) return CUDNN_STATUS_NOT_SUPPORTED;
  }
  target->finalized = true;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t* elementCount,
                                       void* arrayOfElements) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  const auto* const source = fake::finalized(descriptor);
  if (source == nullptr) return fake::bad_parameter("read a descriptor that is not finalized");
  const auto asks = [&](cudnnBackendDescriptorType_t type, cudnnBackendAttributeName_t name,
                        cudnnBackendAttributeType_t tag) {
    return source->type == type && attributeName == name && attributeType == tag;
  };
  const auto answer = [&](const auto&... values) {
    return fake::hand_out(values..., requestedElementCount, elementCount, arrayOfElements);
  };
  if (asks(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_RESULTS,
           CUDNN_TYPE_BACKEND_DESCRIPTOR)) {
    if (requestedElementCount > 0)
      return answer(fake::engines_for(*source), CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    *elementCount = 6;  // More than will be handed out.
    return CUDNN_STATUS_SUCCESS;
  }
  if (asks(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_ENGINE,
           CUDNN_TYPE_BACKEND_DESCRIPTOR)) {
    return answer(std::vector{source->choice}, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  }
  if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64)) {
    return answer(fake::sizes{source->choice.index});
  }
  if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
           CUDNN_TYPE_NUMERICAL_NOTE)) {
    return answer(source->choice.notes);
  }
  if (asks(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
           CUDNN_TYPE_INT64)) {
    return answer(fake::sizes{static_cast<std::int64_t>(fake::workspace_of(*source))});
  }
  return fake::bad_parameter("attribute " + std::to_string(attributeName) + " cannot be read");
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
  if (fake::fails(__func__)) return CUDNN_STATUS_EXECUTION_FAILED;
  const auto* const plan = fake::finalized(executionPlan);
  const auto* const pack = fake::finalized(variantPack);
  if (plan == nullptr || pack == nullptr) return fake::bad_parameter("ran what is not finalized");
  const auto ids = pack->all<std::int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto pointers = pack->all<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  std::map<std::int64_t, void*> data;
  for (size_t i = 0; i < ids.size() && ids.size() == pointers.size(); ++i)
    data[ids[i]] = pointers[i];

  const fake::engine& chosen = plan->linked(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).choice;
  if (!fake::binds_all(*chosen.graph, data))
    return fake::bad_parameter("a pointer is wrong or missing");
  const void* const workspace = pack->one<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  if (!fake::is_device_memory({workspace, fake::workspace_of(*plan)}) ||
      !fake::is_aligned(workspace, 128)) {
    return fake::bad_parameter("the workspace is misaligned or too short");
  }
  const bool narrows = fake::has_note(chosen, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) ||
                       fake::has_note(chosen, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS);
  auto kernel =
      fake::graph_kernel(*chosen.graph, data, narrows && fake::is_f32_convolution(*chosen.graph));
  if (fake::has_note(chosen, CUDNN_NUMERICAL_NOTE_WINOGRAD)) kernel.flops /= 2.25;  // F(2x2, 3x3)
  return fake::launch(handle, std::move(kernel));
}

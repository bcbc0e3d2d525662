#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <opcost/gpu/detail/cudnn_graph.hpp>
#include <opcost/gpu/detail/kernel.hpp>
#include <string>
#include <vector>

namespace opcost::gpu::detail {

/// The GPU to plan for: a live one, or one that is only described, for which plans cannot run.
struct cudnn_target {
  cudnnHandle_t handle = nullptr;
  /// Called on each heuristic and plan before it is finalized, to attach such a description.
  std::function<void(cudnn_descriptor&, cudnnBackendDescriptorType_t)> describe{};
  /// False stops at the choice of an engine. Building a plan may compile for seconds.
  bool builds_plans = true;
  std::size_t workspace_limit = SIZE_MAX;
};

/// Which engines may run a graph. On 32-bit floats, a contraction on tensor cores is TF32.
enum class engine_rule { any, full_f32, tf32_allowed };

struct cudnn_engine {
  cudnnBackendDescriptor_t configuration = nullptr;
  std::int64_t index = 0;
  std::vector<cudnnBackendNumericalNote_t> notes{};

  bool has(cudnnBackendNumericalNote_t note) const {
    return std::find(notes.begin(), notes.end(), note) != notes.end();
  }

  /// Engine 0 of a convolution takes any shape and is tuned for none.
  tuning tuned() const {
    if (index == 0) return tuning::generic;
    return has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE) ? tuning::tensor_cores : tuning::specialized;
  }

  /// No engine may round its inputs to a narrower type than was asked for.
  bool obeys(engine_rule rule) const {
    return !has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) &&
           (rule != engine_rule::full_f32 || !has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE));
  }
};

/// The engine configurations that a heuristic offers, best first. `graph` owns them.
inline std::vector<cudnn_descriptor*> offered_configurations(const cudnn_target& target,
                                                             cudnn_graph& graph,
                                                             cudnnBackendDescriptor_t whole,
                                                             cudnnBackendHeurMode_t mode) {
  auto& heuristic = graph.part(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                        .link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, whole)
                        .set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
  if (target.describe) target.describe(heuristic, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  const cudnnStatus_t status = heuristic.try_finalize();
  if (is_refusal(status)) return {};
  check_cudnn(status, "finalizing a heuristic");

  const auto results = [&](std::vector<cudnnBackendDescriptor_t>& handles) {
    return static_cast<std::size_t>(heuristic.read(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                                   CUDNN_TYPE_BACKEND_DESCRIPTOR, handles.size(),
                                                   handles.data()));
  };
  std::vector<cudnnBackendDescriptor_t> handles;
  std::vector<cudnn_descriptor*> configurations(results(handles));
  for (cudnn_descriptor*& configuration : configurations) {
    configuration = &graph.part(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    handles.push_back(configuration->get());
  }
  // The second count can be smaller than the first, or zero.
  if (!handles.empty()) configurations.resize(std::min(results(handles), handles.size()));
  return configurations;
}

inline cudnn_engine engine_of(const cudnn_descriptor& configuration) {
  const cudnn_descriptor engine{CUDNN_BACKEND_ENGINE_DESCRIPTOR};
  cudnnBackendDescriptor_t handle = engine.get();
  configuration.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &handle);
  // The library may know more notes than the header that this was compiled with.
  const auto count =
      engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, 0, nullptr);
  std::vector<cudnnBackendNumericalNote_t> notes(static_cast<std::size_t>(count));
  if (count > 0)
    engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, notes.size(),
                notes.data());
  return {configuration.get(), engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX), notes};
}

inline void execute(cudnnHandle_t handle, const cudnn_graph& graph, cudnnBackendDescriptor_t plan,
                    const operands& data, buffer workspace) {
  std::vector<cudnn_graph::binding> bindings = graph.bindings();
  extents ids;
  std::vector<void*> pointers;
  for (cudnn_graph::binding& bound : bindings) {
    ids.push_back(bound.id);
    pointers.push_back(bound.operand ? data.get(*bound.operand) : &bound.constant);
  }
  cudnn_descriptor pack{CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR};
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, pointers)
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace.data)
      .finalize("a variant pack");
  check_cudnn(cudnnBackendExecute(handle, plan, pack.get()), "cudnnBackendExecute");
}

/// Changing a handle's stream costs work on both streams, so it is done only when it differs.
inline void use_stream(cudnnHandle_t handle, cudaStream_t stream) {
  cudaStream_t current = nullptr;
  check_cudnn(cudnnGetStream(handle, &current), "cudnnGetStream");
  if (current != stream) check_cudnn(cudnnSetStream(handle, stream), "cudnnSetStream");
}

inline kernel describe_engine(const cudnn_engine& engine, const std::string& what,
                              engine_rule rule) {
  const bool winograd = engine.has(CUDNN_NUMERICAL_NOTE_WINOGRAD);
  const bool fft = engine.has(CUDNN_NUMERICAL_NOTE_FFT);
  return {.name = "cuDNN " + what + " engine " + std::to_string(engine.index) +
                  (winograd ? " (Winograd)" : "") + (fft ? " (FFT)" : ""),
          .launch = {},
          .tf32 = rule == engine_rule::tf32_allowed && engine.has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE),
          .fewer_flops = winograd || fft,
          .tuned = engine.tuned()};
}

/// Plans the first engine, in the order of cuDNN's heuristics, that obeys `rule` and builds.
inline kernel cudnn_kernel(const cudnn_target& target, const std::shared_ptr<cudnn_graph>& graph,
                           const std::string& what, engine_rule rule = engine_rule::any) {
  auto& whole = graph->part(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                    .link(CUDNN_ATTR_OPERATIONGRAPH_OPS, graph->operations());
  if (target.handle != nullptr) whole.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, target.handle);
  whole.finalize("the " + what + " graph");

  std::string reason = "cuDNN offers no engine for this " + what + " on this device";
  for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const cudnn_descriptor* configuration :
         offered_configurations(target, *graph, whole.get(), mode)) {
      const cudnn_engine engine = engine_of(*configuration);
      if (!engine.obeys(rule)) continue;
      auto& plan = graph->part(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                       .link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine.configuration);
      if (target.handle != nullptr) plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, target.handle);
      if (target.describe) target.describe(plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);

      kernel chosen = describe_engine(engine, what, rule);
      if (target.builds_plans) {
        if (const cudnnStatus_t status = plan.try_finalize(); status != CUDNN_STATUS_SUCCESS) {
          reason = "cuDNN builds no plan for this " + what + ": " + describe(status);
          forget_last_error();
          continue;
        }
        chosen.workspace_bytes =
            static_cast<std::size_t>(plan.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
      }
      if (chosen.workspace_bytes > target.workspace_limit) {
        reason = "it does not fit in device memory with the workspace that cuDNN needs";
        continue;
      }
      chosen.launch = [handle = target.handle, graph, built = plan.get()](
                          cudaStream_t stream, const operands& data, buffer workspace) {
        use_stream(handle, stream);
        execute(handle, *graph, built, data, workspace);
      };
      return chosen;
    }
  }
  throw unsupported{reason};
}

}  // namespace opcost::gpu::detail

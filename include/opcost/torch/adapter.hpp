#pragma once

#include <ATen/record_function.h>

#include <functional>
#include <memory>
#include <mutex>
#include <opcost/aten/operator_map.hpp>
#include <opcost/measure/profiler_schedule.hpp>
#include <opcost/torch/detail/build_check.hpp>
#include <opcost/torch/detail/observers.hpp>
#include <string_view>
#include <utility>

// The namespace is not `opcost::torch`, which would clash with `::torch`.
namespace opcost::libtorch {

struct adapter_options {
  /// For `gpu::event_clock`: the stream on which the calling thread's operators now run, such as
  /// `c10::cuda::getCurrentCUDAStream().stream()`. If empty, the default stream.
  std::function<stream_handle()> current_stream{};
  /// Whether the GPU can follow libtorch's `allowTF32` settings; false before Ampere.
  bool gpu_has_tf32 = true;
};

/// While its window is open, records the ATen operators of every thread.
class adapter final : public window_hook {
 public:
  /// `operators` is usually `aten::operators()`, and must outlive the adapter.
  explicit adapter(const aten::operator_map& operators, adapter_options options = {})
      : state_(std::make_shared<detail::adapter_state>()) {
    state_->operators = &operators;
    state_->current_stream = std::move(options.current_stream);
    state_->gpu_has_tf32 = options.gpu_has_tf32;
  }

  ~adapter() override { unhook(); }

  void start() override {
    state_->can_read_inputs = detail::builds_match();
    if (!state_->can_read_inputs)
      opcost::detail::add_profiler_note("the operators' arguments could not be read from libtorch");
    const std::lock_guard guard{hooked_mutex};
    if (hooked) throw error("libtorch: a window can have only one adapter");
    handle_ = at::addGlobalCallback(
        at::RecordFunctionCallback{on_start, on_end}
            .needsInputs(state_->can_read_inputs)
            .needsOutputs(state_->can_read_inputs)
            .scopes({at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION}));
    hooked = state_;
  }

  void stop() override { unhook(); }

 private:
  // libtorch's callbacks are plain functions, so they find the adapter here.
  static inline std::mutex hooked_mutex;
  static inline std::shared_ptr<detail::adapter_state> hooked;

  void unhook() {
    const std::lock_guard guard{hooked_mutex};
    if (hooked != state_) return;
    at::removeCallback(handle_);
    hooked.reset();
  }

  static std::shared_ptr<detail::adapter_state> hooked_state() {
    const std::lock_guard guard{hooked_mutex};
    return hooked;
  }

  static std::unique_ptr<at::ObserverContext> on_start(const at::RecordFunction& function) {
    const bool in_kernel = detail::operator_observer::nested_in_kernel();
    if (in_kernel && !(detail::builds_match() && function.seqNr() >= 0)) return nullptr;
    std::shared_ptr<detail::adapter_state> state = hooked_state();
    if (!state) return nullptr;
    auto name = function.operator_name();
    // An operator that is not counted may still make a node whose backward pass is.
    if (name && state->can_read_inputs && function.seqNr() >= 0)
      state->paths.remember(function.threadId(), function.seqNr(), current_module_path());
    if (in_kernel || (at::in_parallel_region() && state->running > 0)) return nullptr;
    if (!name) return start_autograd(*state, function);
    // It only waits for the engine, whose threads are recorded.
    if (name->name == "aten::_backward") return nullptr;
    // Observing a view takes longer than the view, and would swell the operator around it.
    const bool nested = detail::operator_observer::innermost != nullptr;
    if (nested && state->operators->role_of(name->name) == aten::role::free) return nullptr;
    return std::make_unique<detail::operator_observer>(std::move(state), std::move(*name),
                                                       function);
  }

  static std::unique_ptr<at::ObserverContext> start_autograd(detail::adapter_state& state,
                                                             const at::RecordFunction& function) {
    if (std::string_view{function.name()}.starts_with("autograd::engine::evaluate_function"))
      return std::make_unique<detail::backward_observer>();
    detail::backward_observer* const engine = detail::backward_observer::innermost;
    const bool is_node = function.scope() == at::RecordScope::BACKWARD_FUNCTION;
    if (is_node && engine != nullptr && state.can_read_inputs)
      engine->enter(state.paths.recall(function.forwardThreadId(), function.seqNr()));
    return nullptr;
  }

  static void on_end(const at::RecordFunction& function, at::ObserverContext* context) {
    if (context != nullptr) static_cast<detail::observer*>(context)->end(function);
  }

  std::shared_ptr<detail::adapter_state> state_;
  at::CallbackHandle handle_ = 0;
};

}  // namespace opcost::libtorch

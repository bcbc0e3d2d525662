#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <opcost/profiler/detail/profiler_session.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

// Scopes may stay in a program for good: without an open window they record nothing. Each one
// belongs to the thread that made it, and they end in reverse order, as local variables do.

namespace opcost {

/// Puts the operators that this thread runs under a name: `encoder`, or with an index `layers.3`.
/// Paths are kept even outside a window, so one that opens inside a module knows where it is.
class module_scope {
 public:
  [[nodiscard]] explicit module_scope(std::string_view name, std::optional<std::int64_t> index = {})
      : frame_{detail::this_thread.module, keep(name), index} {
    if (detail::followed_scope::wanted()) [[unlikely]]
      followed_.enter(frame_.text());
    detail::this_thread.module = &frame_;
  }

  module_scope(const module_scope&) = delete;
  module_scope& operator=(const module_scope&) = delete;
  ~module_scope() { detail::this_thread.module = frame_.parent; }

 private:
  /// The caller's text may be a temporary.
  std::string_view keep(std::string_view name) {
    if (name.size() > sizeof short_name_) long_name_ = std::make_unique<char[]>(name.size());
    char* const copy = long_name_ ? long_name_.get() : short_name_;
    name.copy(copy, name.size());
    return {copy, name.size()};
  }

  char short_name_[64];
  std::unique_ptr<char[]> long_name_;
  detail::module_frame frame_;
  detail::followed_scope followed_;
};

/// This thread's open modules, as `a.b`. A worker thread continues the path by opening a
/// `module_scope` of that name.
inline std::string current_module_path() {
  std::string path;
  for (const auto* frame = detail::this_thread.module; frame != nullptr; frame = frame->parent)
    path = detail::join_path(frame->text(), path);
  return path;
}

/// Marks this thread's operators as backward or recomputed work.
class phase_scope {
 public:
  [[nodiscard]] explicit phase_scope(phase pass)
      : outer_(std::exchange(detail::this_thread.pass, pass)) {}
  phase_scope(const phase_scope&) = delete;
  phase_scope& operator=(const phase_scope&) = delete;
  ~phase_scope() { detail::this_thread.pass = outer_; }

 private:
  phase outer_;
};

/// Times the work that is done, or queued on `stream`, while it lives, and charges it to one
/// descriptor. Operators nested in it are part of it and are not counted again. If an exception
/// ends it, it is not counted. Inside a window, a descriptor that breaks its rules throws `error`.
class op_scope {
 public:
  template <op Op>
  [[nodiscard]] explicit op_scope(const Op& operation, stream_handle stream = nullptr) {
    if (wanted()) [[unlikely]]
      begin({}, operation, stream);
  }

  /// `name` is what the program calls the operator, such as `mm`.
  template <op Op>
  [[nodiscard]] op_scope(std::string_view name, const Op& operation,
                         stream_handle stream = nullptr) {
    if (wanted()) [[unlikely]]
      begin(name, operation, stream);
  }

  /// For a descriptor that takes time to build: `describe()` is called only inside a window.
  template <class Describe>
    requires op<std::invoke_result_t<const Describe&>>
  [[nodiscard]] op_scope(std::string_view name, const Describe& describe,
                         stream_handle stream = nullptr) {
    if (wanted()) [[unlikely]]
      begin(name, describe(), stream);
  }

  op_scope(const op_scope&) = delete;
  op_scope& operator=(const op_scope&) = delete;
  ~op_scope() {
    if (call_) [[unlikely]]
      end();
  }

  /// Replaces the descriptor, for what only the kernel's choice settles: TF32, or a cast to bf16.
  /// The peak follows the type that is given here.
  template <op Op>
  void ran_as(const Op& operation) {
    if (call_) call_.describe_again(operation);
  }

 private:
  static bool wanted() { return detail::open_call::wanted() || detail::followed_scope::wanted(); }

  template <op Op>
  [[gnu::noinline]] void begin(std::string_view name, const Op& operation, stream_handle stream) {
    if (detail::followed_scope::wanted()) followed_.enter(name.empty() ? name_of(operation) : name);
    detail::thread_context& thread = detail::this_thread;
    if (thread.inside_operator) return;
    exceptions_ = std::uncaught_exceptions();
    call_.open(stream, [&](detail::call_sites& sites, std::uint32_t path) {
      return sites.find(path, thread.pass, name, operation);
    });
    thread.inside_operator = static_cast<bool>(call_);
  }

  [[gnu::noinline]] void end() noexcept {
    detail::this_thread.inside_operator = false;
    ++detail::this_thread.scopes_ended;
    const bool unwinding = std::uncaught_exceptions() > exceptions_;
    call_.close(unwinding ? detail::verdict::interrupted : detail::verdict::counts);
  }

  detail::followed_scope followed_;
  detail::open_call call_;
  int exceptions_ = 0;
};

}  // namespace opcost

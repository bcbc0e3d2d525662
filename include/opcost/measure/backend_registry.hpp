#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <opcost/measure/backend.hpp>
#include <opcost/text/registry.hpp>
#include <string>
#include <utility>

namespace opcost {

namespace detail {

/// A backend that is not open yet.
class backend_entry {
 public:
  template <class Opener>
    requires requires(const Opener& opener) {
      { opener.open() } -> std::convertible_to<std::unique_ptr<backend>>;
    }
  explicit backend_entry(Opener opener)
      : open_([held = std::move(opener)]() -> std::unique_ptr<backend> { return held.open(); }) {}

  std::unique_ptr<backend> open() const { return open_(); }

 private:
  std::function<std::unique_ptr<backend>()> open_;
};

}  // namespace detail

/// The entry of a backend that takes no settings.
template <std::derived_from<backend> Backend>
struct default_backend {
  std::unique_ptr<backend> open() const { return std::make_unique<Backend>(); }
};

/// Whole backends by name. "cpu" and "cuda" are here once their headers are included. An entry is
/// any type whose `open()` gives a backend; the fields that it lists are the backend's settings.
///
///   const opcost::registration<opcost::default_backend<my_npu>> entry{opcost::backends(), "npu"};
inline registry<detail::backend_entry>& backends() {
  static registry<detail::backend_entry> all{"backend"};
  return all;
}

/// The backend that runs each vendor's devices. Add to it before threads start to read.
inline std::map<vendor, std::string>& vendor_backends() {
  static std::map<vendor, std::string> all{
      {vendor::nvidia, "cuda"}, {vendor::cpu, "cpu"}, {vendor::test, "cpu"}};
  return all;
}

namespace detail {

class kernel_entry {
 public:
  template <class Kernel>
    requires requires(const Kernel& kernel, const any_op& operation, timing_options options) {
      { kernel.time(operation, options) } -> std::same_as<timing>;
    }
  explicit kernel_entry(Kernel kernel)
      : time_([held = std::move(kernel)](const any_op& operation, const timing_options& options) {
          return held.time(operation, options);
        }) {}

  timing time(const any_op& operation, const timing_options& options) const {
    return time_(operation, options);
  }

 private:
  std::function<timing(const any_op&, const timing_options&)> time_;
};

using kernel_registries = std::map<std::string, registry<kernel_entry>>;

inline kernel_registries& kernels_by_backend() {
  static kernel_registries all;
  return all;
}

/// Null if no kernel was ever registered for this backend. Names match as in a registry.
inline registry<kernel_entry>* find_kernels(const std::string& backend_name) {
  for (auto& [name, entries] : kernels_by_backend()) {
    if (same_name(name.c_str(), backend_name.c_str())) return &entries;
  }
  return nullptr;
}

}  // namespace detail

/// Users' kernels for one backend, by the operator's name. They come before the backend's own.
/// A kernel is any type with `timing time(const any_op&, const timing_options&) const`, which sets
/// up operands and hands a call to `time_host` or a GPU timer.
///
///   const opcost::registration<my_quantize> entry{opcost::kernels("cpu"), "quantize"};
inline registry<detail::kernel_entry>& kernels(const std::string& backend_name) {
  if (auto* found = detail::find_kernels(backend_name)) return *found;
  return detail::kernels_by_backend()
      .try_emplace(backend_name, backend_name + " kernel")
      .first->second;
}

}  // namespace opcost

#pragma once

#include <cstddef>
#include <cstdint>
#include <opcost/profiler/detail/call_key.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opcost::detail {

/// An open module scope: a link in its thread's list, from the inside out.
struct module_frame {
  module_frame* parent = nullptr;
  std::string_view name{};
  std::optional<std::int64_t> index{};
  // Filled in when the first operator inside it is recorded.
  std::uint64_t session = 0;
  std::uint32_t path = 0;

  std::string text() const {
    std::string result{name};
    if (index) result.append(name.empty() ? "" : ".").append(std::to_string(*index));
    return result;
  }
};

inline std::string join_path(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : outer + "." + inner;
}

/// Numbers for the paths that one thread has been in. Number 0 is outside every module.
class module_paths {
 public:
  struct place {
    std::uint32_t path = 0;
    std::uint32_t known = 0;  ///< The innermost module around it that held an earlier call.
  };

  module_paths(std::uint64_t session, std::size_t limit) : session_(session), limit_(limit) {}

  OPCOST_HOT place locate(module_frame* frame) {
    if (frame == nullptr) return {};
    return frame->session == session_ ? place{frame->path, frame->path} : enter(*frame);
  }

  const std::string& text(std::uint32_t path) const { return texts_[path]; }
  bool overflowed() const { return overflowed_; }

 private:
  place enter(module_frame& frame) {
    const place outer = locate(frame.parent);
    call_key key;
    key.add(outer.path);
    key.add_field(frame.index);
    key.add_text(frame.name);
    const std::uint32_t found = numbers_.find(key);
    frame.path = found != key_table::absent ? found : add_path(key, outer.path, frame);
    frame.session = session_;
    return {frame.path, outer.known};
  }

  /// Past the limit, a new module's operators go to the module around it.
  OPCOST_COLD std::uint32_t add_path(const call_key& key, std::uint32_t parent,
                                     const module_frame& frame) {
    if (texts_.size() > limit_) {
      overflowed_ = true;
      return parent;
    }
    const auto number = static_cast<std::uint32_t>(texts_.size());
    texts_.push_back(join_path(texts_[parent], frame.text()));
    numbers_.insert(key, number);
    return number;
  }

  std::uint64_t session_;
  std::size_t limit_;
  key_table numbers_;
  std::vector<std::string> texts_{std::string{}};
  bool overflowed_ = false;
};

}  // namespace opcost::detail

#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace opcost::libtorch::detail {

/// The module in which each of the latest autograd nodes was made. A node is known by its thread
/// and its sequence number, which the forward operator sees first.
class forward_paths {
 public:
  void remember(std::uint64_t thread, std::int64_t number, std::string path) {
    const std::lock_guard guard{mutex_};
    if (ring_.empty() && path.empty()) return;
    ring_.resize(capacity);
    ring_[place_of(thread, number)] = {thread, number, std::move(path)};
  }

  /// Empty if the node was made outside every module, outside a window, or too long ago.
  std::string recall(std::uint64_t thread, std::int64_t number) {
    const std::lock_guard guard{mutex_};
    if (ring_.empty()) return {};
    const entry& found = ring_[place_of(thread, number)];
    return found.thread == thread && found.number == number ? found.path : std::string{};
  }

 private:
  static constexpr std::size_t capacity = 1 << 16;

  struct entry {
    std::uint64_t thread = 0;
    std::int64_t number = -1;
    std::string path{};
  };

  /// Each thread counts from 0, so they start far apart.
  static std::size_t place_of(std::uint64_t thread, std::int64_t number) {
    return (thread * 40503 + static_cast<std::uint64_t>(number)) % capacity;
  }

  std::mutex mutex_;
  std::vector<entry> ring_;
};

}  // namespace opcost::libtorch::detail

#pragma once

// What the parts of the fake share.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <thread>

#include "fake.hpp"

namespace fake {

/// One kernel, copy or fill.
struct work {
  std::string name;
  cudaGraphNodeType type = cudaGraphNodeTypeKernel;
  double seconds = 0;  ///< On top of what `flops` and `touches` take.
  double flops = 0;
  std::vector<range> touches{};
  std::function<void()> compute{};
};

struct capture {
  cudaStream_t origin = nullptr;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  std::thread::id thread;
  bool invalidated = false;
  std::vector<work> nodes{};
};

/// Work or an event record that waits for the host to synchronize: nothing finishes sooner.
struct pending {
  cudaStream_t stream = nullptr;
  double issued = 0;
  std::function<double(double start)> run;  ///< Returns the time at which it ends.
};

struct allocation {
  std::size_t bytes = 0;
  int device = 0;
  std::vector<std::byte> data{};  ///< Made on first use.
};

/// A handle's kind, such as "stream", and the object behind it.
struct object {
  std::string kind;
  std::shared_ptr<void> value;
};

struct world {
  machine settings;
  int device = 0;
  cudaError_t ruin = cudaSuccess;  ///< An illegal address ends the context for good.

  std::vector<std::string> calls;
  std::optional<std::size_t> failing_call;
  std::vector<std::string> misuses;
  std::map<const void*, object> objects;
  std::vector<object> released;  ///< Kept so that no later handle has a dead one's address.

  std::map<std::uintptr_t, allocation> memory;
  std::uintptr_t next_address = std::uintptr_t{1} << 60;  ///< The host cannot dereference these.

  std::vector<pending> queue;
  std::map<cudaStream_t, double> free_at;
  std::map<cudaStream_t, std::shared_ptr<capture>> captures;
  std::set<std::string> loaded_kernels;
  double host_time = 0;
  double busy = 0;

  double bytes_through_l2 = 0;
  std::map<const void*, double> last_touch;  ///< `bytes_through_l2` when each range was last used.
};

world& state();

/// Counts a call, and says whether it is the one chosen to fail.
bool fails(const char* name);

/// Counts a runtime call and returns the error, if any, with which it must fail at once.
cudaError_t enter(const char* name);

/// Keeps `status` for cudaGetLastError and returns it.
cudaError_t raise(cudaError_t status);

/// Records a broken rule and returns `status`.
template <class Status>
Status misuse(Status status, const std::string& rule) {
  state().misuses.push_back(rule);
  return status;
}

inline cudaError_t refuse(cudaError_t status, const std::string& rule) {
  return raise(misuse(status, rule));
}

template <class T>
T* create(const char* kind, T value = {}) {
  auto made = std::make_shared<T>(std::move(value));
  state().objects[made.get()] = {kind, made};
  return made.get();
}

/// The live object behind a handle, or null.
template <class T>
T* find(const void* handle, const char* kind) {
  const auto found = state().objects.find(handle);
  if (found == state().objects.end() || found->second.kind != kind) return nullptr;
  return static_cast<T*>(found->second.value.get());
}

/// False, and a misuse, unless `handle` is a live object of that kind.
bool release(const void* handle, const char* kind);

// Memory.
bool is_device_memory(range part);
bool is_aligned(const void* data, std::size_t alignment);
std::byte* host_view(range part);

// Streams.
bool is_legacy(cudaStream_t stream);
bool is_blocking(cudaStream_t stream);
cudaError_t check_stream(cudaStream_t stream);

/// Queues or captures work, by the rules of its stream.
cudaError_t submit(cudaStream_t stream, work item);

/// Does `item` now and returns how long it took.
double perform(const work& item);

/// Runs what is queued on `stream` and on the streams ordered with it, and lets the host wait.
void settle(cudaStream_t stream);
void settle_device();

// Captures.
capture* capture_on(cudaStream_t stream);
cudaStreamCaptureMode& thread_mode();

/// Legacy-stream work would depend on a blocking stream, which must not be capturing.
cudaError_t check_legacy_use(cudaStream_t stream);

/// Calls such as cudaMalloc are forbidden where a capture's mode covers this thread.
cudaError_t check_unsafe_call(const std::string& name);

}  // namespace fake

struct CUstream_st {
  bool blocking = true;
  int device = 0;
  std::size_t captured = 0;  ///< Nodes added since it forked from a capture's origin,
  std::size_t joined = 0;    ///< and how many of them the origin has waited for.
};

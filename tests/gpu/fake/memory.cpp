// Device memory. Its addresses are not host addresses, and it starts as NaNs.

#include <algorithm>
#include <cstring>

#include "state.hpp"

namespace fake {
namespace {

std::uintptr_t address_of(const void* data) { return reinterpret_cast<std::uintptr_t>(data); }

std::pair<const std::uintptr_t, allocation>* holder_of(range part) {
  auto after = state().memory.upper_bound(address_of(part.data));
  if (after == state().memory.begin()) return nullptr;
  auto& entry = *--after;
  const bool inside = address_of(part.data) - entry.first + part.bytes <= entry.second.bytes;
  return inside ? &entry : nullptr;
}

std::size_t bytes_in_use() {
  std::size_t total = 0;
  for (const auto& entry : state().memory) total += entry.second.bytes;
  return total;
}

}  // namespace

bool is_device_memory(range part) { return holder_of(part) != nullptr; }

bool is_aligned(const void* data, std::size_t alignment) {
  return address_of(data) % alignment == 0;
}

std::byte* host_view(range part) {
  auto& [base, block] = *holder_of(part);
  block.data.resize(block.bytes, std::byte{0xff});
  return block.data.data() + (address_of(part.data) - base);
}

}  // namespace fake

cudaError_t cudaMalloc(void** devPtr, size_t size) {
  if (const auto status = fake::enter(__func__)) return status;
  if (const auto status = fake::check_unsafe_call(__func__)) return status;
  fake::world& world = fake::state();
  if (size > world.settings.memory_bytes - fake::bytes_in_use()) {
    return fake::raise(cudaErrorMemoryAllocation);
  }
  *devPtr = nullptr;
  if (size == 0) return cudaSuccess;
  // Aligned to the promised 256 bytes and no more, with a gap that shows any overrun.
  const std::uintptr_t address = world.next_address + 256;
  world.next_address += (size / 512 + 2) * 512;
  world.memory[address] = {.bytes = size, .device = world.device};
  std::memcpy(devPtr, &address, sizeof address);
  return cudaSuccess;
}

cudaError_t cudaFree(void* devPtr) {
  const auto status = fake::enter(__func__);
  if (const auto unsafe = fake::check_unsafe_call(__func__)) return unsafe;
  fake::settle_device();
  if (devPtr != nullptr && fake::state().memory.erase(fake::address_of(devPtr)) == 0) {
    return fake::refuse(cudaErrorInvalidValue, "freed what cudaMalloc did not return");
  }
  return status;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  if (const auto status = fake::enter(__func__)) return status;
  *total = fake::state().settings.memory_bytes;
  *free = *total - fake::bytes_in_use();
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  if (const auto status = fake::enter(__func__)) return status;
  if (count == 0) return cudaSuccess;
  const fake::range target{devPtr, count};
  if (!fake::is_device_memory(target)) {
    return fake::refuse(cudaErrorInvalidValue, "a fill runs outside device memory");
  }
  return fake::submit(stream, {.name = "fill",
                               .type = cudaGraphNodeTypeMemset,
                               .touches = {target},
                               .compute = [=] { std::memset(host_view(target), value, count); }});
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (const auto status = fake::enter(__func__)) return status;
  if (count == 0) return cudaSuccess;
  const fake::range to{dst, count};
  const fake::range from{src, count};
  const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  if (fake::is_device_memory(to) != to_device || fake::is_device_memory(from) != from_device) {
    return fake::refuse(cudaErrorInvalidValue, "a copy's direction or length is wrong");
  }
  const auto [low, high] = std::minmax({fake::address_of(dst), fake::address_of(src)});
  if (high - low < count) return fake::refuse(cudaErrorInvalidValue, "a copy overlaps itself");

  fake::work copy{.name = "copy", .type = cudaGraphNodeTypeMemcpy};
  if (from_device) copy.touches.push_back(from);
  if (to_device) copy.touches.push_back(to);
  // Host memory is used when the copy runs, so it must outlive the next synchronize.
  copy.compute = [=] {
    std::memcpy(to_device ? host_view(to) : dst, from_device ? host_view(from) : src, count);
  };
  return fake::submit(stream, std::move(copy));
}

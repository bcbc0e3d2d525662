// The fake's books, errors and device queries.

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "nvml.hpp"
#include "state.hpp"

namespace fake {
namespace {

cudaError_t& last_error() {
  thread_local cudaError_t status = cudaSuccess;
  return status;
}

cudaError_t start_up() {
  const machine& settings = state().settings;
  if (settings.start_up_error != cudaSuccess) return settings.start_up_error;
  // A driver serves every runtime of its own major version.
  if (settings.driver_version / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
  return settings.devices == 0 ? cudaErrorNoDevice : state().ruin;
}

cudaError_t enter_device(const char* name, int device) {
  if (const auto status = enter(name)) return status;
  return device < 0 || device >= state().settings.devices ? raise(cudaErrorInvalidDevice)
                                                          : cudaSuccess;
}

}  // namespace

world& state() {
  static world instance;
  return instance;
}

void boot(const machine& settings) {
  state() = {};
  state().settings = settings;
  nvml() = {};
  last_error() = cudaSuccess;
  thread_mode() = cudaStreamCaptureModeGlobal;
}

std::vector<std::string> leaks() {
  std::vector<std::string> found;
  for (const auto& entry : state().objects) found.push_back(entry.second.kind);
  found.insert(found.end(), state().memory.size(), "device memory");
  found.insert(found.end(), state().captures.size(), "open capture");
  return found;
}

std::vector<std::string> take_misuses() {
  std::vector<std::string> taken;
  taken.swap(state().misuses);
  return taken;
}

const std::vector<std::string>& calls() { return state().calls; }

std::size_t calls_to(const std::string& name) {
  return static_cast<std::size_t>(std::count(calls().begin(), calls().end(), name));
}

void fail_call(std::size_t index) { state().failing_call = index; }

machine& settings() { return state().settings; }

bool fails(const char* name) {
  state().calls.emplace_back(name);
  return state().failing_call == state().calls.size() - 1;
}

cudaError_t raise(cudaError_t status) {
  if (status != cudaSuccess) last_error() = status;
  return status;
}

cudaError_t enter(const char* name) { return raise(fails(name) ? cudaErrorUnknown : start_up()); }

bool release(const void* handle, const char* kind) {
  if (find<void>(handle, kind) == nullptr) {
    return misuse(false, std::string{"released what is not a live "} + kind);
  }
  state().released.push_back(std::move(state().objects.extract(handle).mapped()));
  return true;
}

}  // namespace fake

cudaError_t cudaPeekAtLastError() {
  const auto lasting = fake::start_up();
  return lasting != cudaSuccess ? lasting : fake::last_error();
}

cudaError_t cudaGetLastError() {
  const auto status = cudaPeekAtLastError();
  fake::last_error() = cudaSuccess;
  return status;
}

const char* cudaGetErrorName(cudaError_t error) {
  static std::map<cudaError_t, std::string> names;
  return names.emplace(error, "cudaError " + std::to_string(error)).first->second.c_str();
}

const char* cudaGetErrorString(cudaError_t /*error*/) { return "an error of the fake runtime"; }

cudaError_t cudaDriverGetVersion(int* driverVersion) {
  if (fake::fails(__func__)) return fake::raise(cudaErrorUnknown);
  *driverVersion = fake::state().settings.driver_version;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* runtimeVersion) {
  if (const auto status = fake::enter(__func__)) return status;
  *runtimeVersion = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (const auto status = fake::enter(__func__)) return status;  // The count stays unwritten.
  *count = fake::state().settings.devices;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  if (const auto status = fake::enter(__func__)) return status;
  *device = fake::state().device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (const auto status = fake::enter_device(__func__, device)) return status;
  fake::state().device = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  if (const auto status = fake::enter_device("cudaGetDeviceProperties", device)) return status;
  *prop = {};
  fake::state().settings.name.copy(prop->name, sizeof prop->name - 1);
  prop->totalGlobalMem = fake::state().settings.memory_bytes;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* pciBusId, int len, int device) {
  if (const auto status = fake::enter_device(__func__, device)) return status;
  if (len < 13) return fake::refuse(cudaErrorInvalidValue, "a bus id needs 13 characters");
  std::snprintf(pciBusId, static_cast<std::size_t>(len), "0000:%02X:00.0",
                static_cast<unsigned>(0x1b + device));
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int device) {
  if (const auto status = fake::enter_device(__func__, device)) return status;
  const fake::machine& settings = fake::state().settings;
  const std::map<cudaDeviceAttr, int> known{
      {cudaDevAttrComputeCapabilityMajor, settings.major},
      {cudaDevAttrComputeCapabilityMinor, settings.minor},
      {cudaDevAttrMultiProcessorCount, settings.sm_count},
      {cudaDevAttrL2CacheSize, static_cast<int>(settings.l2_bytes)},
  };
  if (!known.contains(attr)) return fake::refuse(cudaErrorInvalidValue, "unknown attribute");
  *value = known.at(attr);
  return cudaSuccess;
}

// Not every toolkit ships their header.
extern "C" cudaError_t cudaProfilerStart() { return fake::enter(__func__); }
extern "C" cudaError_t cudaProfilerStop() { return fake::enter(__func__); }

// The signatures and codes are those of nvml.h, which the toolkit need not have.

#include "nvml.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace fake {
namespace {

enum nvml_status {
  nvml_success = 0,
  nvml_uninitialized = 1,
  nvml_invalid_argument = 2,
  nvml_not_supported = 3,
  nvml_not_found = 6,
  nvml_insufficient_size = 7,
};

constexpr int nvml_sm_clock = 1;
constexpr int nvml_memory_clock = 2;

std::size_t starts = 0;

nvml_status admit(const char* function, bool valid) {
  if (starts == 0) return nvml_uninitialized;
  if (!valid) return nvml_invalid_argument;
  return nvml().refused.contains(function) ? nvml_not_supported : nvml_success;
}

template <class T>
nvml_status answer(const char* function, const void* device, bool valid, T* result, T value) {
  const nvml_status status = admit(function, valid && device == &nvml());
  if (status == nvml_success) *result = value;
  return status;
}

const clock_reading& current_reading() {
  const sensors& gpu = nvml();
  return gpu.readings.at(std::clamp<std::size_t>(gpu.readings_taken, 1, gpu.readings.size()) - 1);
}

nvml_status next_reasons(const char* function, const void* device, unsigned long long* reasons) {
  if (const auto status = admit(function, device == &nvml())) return status;
  ++nvml().readings_taken;
  *reasons = current_reading().reasons;
  return nvml_success;
}

}  // namespace

sensors& nvml() {
  static sensors instance;
  return instance;
}

std::size_t nvml_starts() { return starts; }

extern "C" {

int nvmlInit_v2() {
  ++starts;
  return nvml_success;
}

int nvmlSystemGetDriverVersion(char* version, unsigned length) {
  if (const auto status = admit(__func__, length >= 80)) return status;
  std::snprintf(version, length, "999.88.07");
  return nvml_success;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* bus_id, void** device) {
  if (const auto status = admit(__func__, bus_id != nullptr)) return status;
  if (nvml().bus_id != bus_id) return nvml_not_found;
  *device = &nvml();
  return nvml_success;
}

int nvmlDeviceGetClockInfo(void* device, int type, unsigned* mhz) {
  return answer(__func__, device, type == nvml_sm_clock || type == nvml_memory_clock, mhz,
                type == nvml_sm_clock ? current_reading().sm_mhz : 2619U);
}

int nvmlDeviceGetDefaultApplicationsClock(void* device, int type, unsigned* mhz) {
  return answer(__func__, device, type == nvml_sm_clock, mhz, nvml().default_sm_mhz);
}

int nvmlDeviceGetMaxClockInfo(void* device, int type, unsigned* mhz) {
  return answer(__func__, device, type == nvml_sm_clock, mhz, nvml().max_sm_mhz);
}

int nvmlDeviceGetTemperature(void* device, int sensor, unsigned* celsius) {
  return answer(__func__, device, sensor == 0, celsius, 54U);
}

int nvmlDeviceGetPowerUsage(void* device, unsigned* milliwatts) {
  return answer(__func__, device, true, milliwatts, 312'500U);
}

int nvmlDeviceGetCurrentClocksEventReasons(void* device, unsigned long long* reasons) {
  return next_reasons(__func__, device, reasons);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void* device, unsigned long long* reasons) {
  return next_reasons(__func__, device, reasons);
}

int nvmlDeviceGetComputeRunningProcesses_v3(void* device, unsigned* count, void* entries) {
  const unsigned room = *count;
  if (const auto status = answer(__func__, device, true, count, nvml().processes)) return status;
  if (room < *count) return nvml_insufficient_size;
  std::memset(entries, 0x7f,
              std::size_t{24} * *count);  // No id is the caller's, as in a container.
  return nvml_success;
}

}  // extern "C"

}  // namespace fake

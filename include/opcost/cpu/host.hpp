#pragma once

#include <sched.h>
#include <unistd.h>
#include <algorithm>
#include <fstream>
#include <opcost/device/device.hpp>
#include <opcost/text/parse.hpp>
#include <string>
#include <string_view>
#include <thread>

namespace opcost::cpu {

/// Hardware threads that this process may run on.
inline int available_threads() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

namespace detail {

/// The text after the colon on the first line that starts with `key`; empty if there is none.
inline std::string system_fact(const char* path, std::string_view key) {
  std::ifstream file{path};
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key))
      return std::string{opcost::detail::trim(line.substr(line.find(':') + 1))};
  }
  return {};
}

inline maybe<bytes> last_level_cache() {
  maybe<bytes> largest;
  for (int index = 0; index < 8; ++index) {
    const std::string path =
        "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index) + "/size";
    const std::string size = system_fact(path.c_str(), "");  // Such as "32K".
    if (!size.empty()) largest = std::max(largest.value_or({}), bytes{parse_integer(size)});
  }
  return largest;
}

inline bytes installed_memory() { return {count{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE)}; }

/// What can be taken without swapping, within a container's limit if there is one.
inline bytes available_memory() {
  const std::string free = system_fact("/proc/meminfo", "MemAvailable");  // Such as "123 kB".
  bytes room =
      free.empty() ? installed_memory() : parse_integer(free.substr(0, free.find(' '))) * 1_KiB;
  const std::string limit = system_fact("/sys/fs/cgroup/memory.max", "");
  if (!limit.empty() && limit != "max") room = std::min(room, bytes{parse_integer(limit)});
  return room;
}

/// This machine's processor as the system describes it. Its rates are unknown until calibration.
inline device host_device(int threads) {
  const std::string model = system_fact("/proc/cpuinfo", "model name");
  return {.id = "cpu",
          .vendor = vendor::cpu,
          .sm_count = threads,
          .memory = installed_memory(),
          .cache = last_level_cache(),
          .driver_names = model.c_str(),
          .source = "this machine"};
}

}  // namespace detail
}  // namespace opcost::cpu

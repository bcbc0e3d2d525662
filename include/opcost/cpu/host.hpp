#pragma once

#include <sched.h>
#include <unistd.h>
#include <algorithm>
#include <chrono>
#include <fstream>
#include <istream>
#include <opcost/device/device.hpp>
#include <opcost/text/parse.hpp>
#include <sstream>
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

/// The time that hardware threads have spent since the machine started, in the system's ticks.
struct thread_ticks {
  double busy = 0;  ///< With the time that a hypervisor gave to others.
  double all = 0;
};

/// From the text of `/proc/stat`, over the threads whose number is `wanted`.
inline thread_ticks ticks_in(std::istream& stat, const auto& wanted) {
  thread_ticks sum;
  for (std::string line; std::getline(stat, line);) {
    if (!line.starts_with("cpu") || line.starts_with("cpu ")) continue;
    std::istringstream fields{line.substr(3)};
    if (std::size_t number = 0; !(fields >> number) || !wanted(number)) continue;
    // User, nice, system, idle, waiting for a disk, two kinds of interrupt, stolen.
    double ticks = 0;
    for (int column = 0; column < 8 && fields >> ticks; ++column) {
      sum.all += ticks;
      if (column != 3 && column != 4) sum.busy += ticks;
    }
  }
  return sum;
}

/// The share of this process's hardware threads that other work takes, watched for a fifth of a
/// second. Unknown where the system does not say.
inline maybe<double> share_taken_by_others() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return {};
  const auto ticks = [&allowed] {
    std::ifstream stat{"/proc/stat"};
    return ticks_in(stat, [&allowed](std::size_t number) { return CPU_ISSET(number, &allowed); });
  };
  const thread_ticks before = ticks();
  std::this_thread::sleep_for(std::chrono::milliseconds{200});
  const thread_ticks after = ticks();
  if (after.all > before.all) return (after.busy - before.busy) / (after.all - before.all);
#endif
  return {};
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

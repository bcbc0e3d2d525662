#pragma once

#include <dlfcn.h>
#include <opcost/cpu/detail/onednn.hpp>
#include <opcost/workload/failure.hpp>

namespace opcost::cpu::detail {

/// Sets how many threads oneDNN uses for the calling thread's work, and restores that afterwards.
/// The OpenMP calls are looked up at run time: linking them could bring in a second OpenMP
/// runtime, which oneDNN would ignore.
class thread_limit {
 public:
  explicit thread_limit(int threads) {
    if (DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_SEQ && threads == 1) return;
    const auto get = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_max_threads"));
    const auto set = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
    if (DNNL_CPU_THREADING_RUNTIME != DNNL_RUNTIME_OMP || get == nullptr || set == nullptr) {
      throw system_failure("this oneDNN was built without OpenMP, so its threads cannot be set");
    }
    before_ = get();
    set_ = set;
    set_(threads);
  }
  thread_limit(const thread_limit&) = delete;
  thread_limit& operator=(const thread_limit&) = delete;
  ~thread_limit() {
    if (set_ != nullptr) set_(before_);
  }

 private:
  void (*set_)(int) = nullptr;
  int before_ = 1;
};

}  // namespace opcost::cpu::detail

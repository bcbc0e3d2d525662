// Built with optimisation, which would drop timed work whose result is unused.

#include <cstdio>
#include <exception>
#include <numeric>
#include <opcost/measure/host_timer.hpp>
#include <vector>

int main() try {
  using namespace opcost::literals;
  const std::vector<float> terms(100'000, 1.5F);
  const auto sum = [&] { return std::accumulate(terms.begin(), terms.end(), 0.0F); };
  const opcost::duration time = opcost::time_host(sum, {.time_limit = 10_ms}).median;
  std::printf("100,000 additions took %.3f us\n", time.us());
  // Each addition waits for the one before, so even a cycle apiece at 10 GHz takes this long.
  return time >= 10_us ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}

/* A caller of costs.h, which is both C99 and C++17. It exits with 1 if an answer is amiss. */

#include <stdio.h>
#include <string.h>

#include "costs.h"

static int fails_with(enum costs_status got, enum costs_status expected, const char* cause) {
  printf("status %d: %s\n", (int)got, costs_last_error());
  return got == expected && strstr(costs_last_error(), cause) != NULL;
}

int main(void) {
  const char* layer = "gemm m=4096 n=4096 k=4096 dtype=bf16";
  struct costs_work work;
  struct costs_time time;
  if (costs_count(layer, &work) != COSTS_OK ||
      costs_predict(layer, "h100-sxm", &time) != COSTS_OK) {
    fprintf(stderr, "%s\n", costs_last_error());
    return 1;
  }
  printf("%llu FLOPs and %llu bytes: at least %.0f us, likely %.0f us\n",
         (unsigned long long)work.flops, (unsigned long long)work.bytes, time.bound_us,
         time.predicted_us);

  const uint64_t side = 4096;
  const int as_expected =
      work.flops == 2 * side * side * side && work.bytes == 3 * side * side * 2 &&
      time.predicted_us > time.bound_us &&
      fails_with(costs_count("gemm m=1 n=1 k=-5 dtype=f32", &work), COSTS_BAD_INPUT, "k=-5") &&
      fails_with(costs_count("gemm m=1G n=1G k=1G dtype=f32", &work), COSTS_BAD_INPUT, "64 bits") &&
      fails_with(costs_predict(layer, "h100", &time), COSTS_BAD_INPUT, "h100-sxm") &&
      fails_with(costs_predict(layer, "t4", &time), COSTS_UNKNOWN, "bf16");
  return as_expected ? 0 : 1;
}

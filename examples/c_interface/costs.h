/* Counts and predictions for C and for C++ before C++20. Only costs.cpp needs C++20 and opcost. */

#ifndef COSTS_H
#define COSTS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum costs_status {
  COSTS_OK,
  COSTS_BAD_INPUT, /* A broken rule, an unknown name, or a count past 64 bits. */
  COSTS_UNKNOWN,   /* The input is valid, but the device lacks a figure that the answer needs. */
  COSTS_FAILED     /* Anything else, such as a lack of memory. */
};

struct costs_work {
  uint64_t flops;
  uint64_t bytes;
};

struct costs_time {
  double bound_us;
  double predicted_us;
};

/* Operators are written as for the program: "gemm m=13 n=17 k=53 dtype=bf16". A call that fails
   leaves its result untouched. */
enum costs_status costs_count(const char* operation, struct costs_work* work);
enum costs_status costs_predict(const char* operation, const char* device, struct costs_time* time);

/* The cause of this thread's last failure. It is valid until the thread's next one. */
const char* costs_last_error(void);

#ifdef __cplusplus
}
#endif

#endif

#pragma once

#define OPCOST_VERSION "0.1.0"

/// Marks a function that also runs in CUDA kernels.
#ifdef __CUDACC__
#define OPCOST_HD __host__ __device__
#else
#define OPCOST_HD
#endif

/// Keeps error paths and 128-bit slow paths out of the callers' hot code.
#if defined(__GNUC__) && !defined(__CUDACC__)
#define OPCOST_COLD [[gnu::cold, gnu::noinline]]
#else
#define OPCOST_COLD
#endif

// A program may mix files built with and without exceptions. With one name for both, the linker
// would keep whichever definition it met first, so each mode has an inline namespace of its own.
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define OPCOST_EXCEPTIONS 1
#define OPCOST_ERROR_MODE throwing
#else
#define OPCOST_EXCEPTIONS 0
#define OPCOST_ERROR_MODE aborting
#endif

// Declared here so that `namespace opcost::detail` in the other folders extends this namespace
// and does not make a second, ambiguous one.
namespace opcost::inline OPCOST_ERROR_MODE {
namespace detail {}
}  // namespace opcost::inline OPCOST_ERROR_MODE

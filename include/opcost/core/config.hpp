#pragma once

#if __cplusplus < 202002L && !defined(_MSC_VER)
// After an #error compilers carry on, with thousands more. They stop at a file that is missing.
#define OPCOST_MESSAGE_AS_FILE "opcost needs C++20: compile with -std=c++20"
#include OPCOST_MESSAGE_AS_FILE
#endif

#define OPCOST_VERSION "0.1.0"
#define OPCOST_VERSION_MAJOR 0
#define OPCOST_VERSION_MINOR 1
#define OPCOST_VERSION_PATCH 0

/// Marks a function that also runs in CUDA kernels.
#ifdef __CUDACC__
#define OPCOST_HD __host__ __device__
#else
#define OPCOST_HD
#endif

// The macros from here on are private.

/// Goes before an OPCOST_HD template that may also be given host-only types, such as `any_op`.
#ifdef __NVCC__
#define OPCOST_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define OPCOST_EITHER_SIDE
#endif

/// OPCOST_COLD keeps error paths and slow paths out of the callers' loops. OPCOST_HOT puts the
/// short path into them, where the parts of a `cost` that nobody reads are never stored.
/// OPCOST_NOINLINE is for code that the compiler would spend long on copying into every caller.
#if defined(__GNUC__) && !defined(__CUDACC__)
#define OPCOST_COLD [[gnu::cold, gnu::noinline]]
#define OPCOST_HOT [[gnu::always_inline]]
#define OPCOST_NOINLINE [[gnu::noinline]]
#else
#define OPCOST_COLD
#define OPCOST_HOT
#define OPCOST_NOINLINE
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

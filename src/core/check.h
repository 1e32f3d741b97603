// Assertions for what a caller inside the library must ensure. A user's mistake is reported by
// `fail` instead, in every build.

#pragma once

namespace stridewise {

/// Prints the condition and its place, and aborts.
[[noreturn, gnu::cold]] void report_failed_check(const char* condition, const char* file, int line);

}  // namespace stridewise

/// Checked unless NDEBUG is defined, so in Debug builds and under the sanitizers. Elsewhere the
/// condition is still compiled, but never evaluated.
#ifdef NDEBUG
#define STRIDEWISE_DCHECK(...) static_cast<void>(false && (__VA_ARGS__))
#else
#define STRIDEWISE_DCHECK(...)          \
  ((__VA_ARGS__) ? static_cast<void>(0) \
                 : ::stridewise::report_failed_check(#__VA_ARGS__, __FILE__, __LINE__))
#endif

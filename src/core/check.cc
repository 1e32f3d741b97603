#include "core/check.h"

#include <cstdio>
#include <cstdlib>

namespace stridewise {

void report_failed_check(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "stridewise: %s:%d: check failed: %s\n", file, line, condition);
  std::abort();
}

}  // namespace stridewise

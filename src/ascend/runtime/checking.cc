#include "ascend/runtime/checking.h"

#include <cstdio>

#include "ascend/runtime/heap.h"
#include "ascend/runtime/lock.h"
#include "core/fail.h"
#include "runtime/environment.h"

namespace stridewise::ascend {

bool is_checking() {
  static const bool is_on = [] {
    const std::string_view value = environment_variable("STRIDEWISE_CHECK").value_or("0");
    if (value != "0" && value != "1") {
      fail("STRIDEWISE_CHECK must be 0 or 1; got '", value, "'");
    }
    return value == "1";
  }();
  return is_on;
}

void report_mistake(std::string_view call, std::string_view mistake) {
  print_diagnostic(concatenate(call, ": ", mistake));
  fail(mistake);
}

std::string describe_memory(const void* pointer) {
  const Lock lock;
  return describe_place(find_allocation(pointer).get(), pointer);
}

void print_diagnostic(std::string_view message) {
  std::fputs(concatenate("stridewise: ", message, "\n").c_str(), stderr);
}

}  // namespace stridewise::ascend

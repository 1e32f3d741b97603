#include "ascend/runtime/settings.h"

#include <atomic>
#include <charconv>
#include <cstdint>

#include "ascend/runtime/checking.h"
#include "ascend/runtime/product.h"
#include "core/fail.h"
#include "core/names.h"
#include "runtime/environment.h"

namespace stridewise::ascend {

namespace {

int read_device_count() {
  const std::string_view text = environment_variable("STRIDEWISE_DEVICE_COUNT").value_or("1");
  int count = -1;
  const char* end = std::from_chars(text.begin(), text.end(), count).ptr;
  if (end != text.end() || count < 0 || count > most_devices) {
    fail("STRIDEWISE_DEVICE_COUNT must be from 0 to ", most_devices, "; got '", text, "'");
  }
  return count;
}

size_t read_device_bytes() {
  const std::string_view text = environment_variable("STRIDEWISE_DEVICE_MEMORY").value_or("32G");
  size_t count = 0;
  const std::string_view unit(std::from_chars(text.begin(), text.end(), count).ptr, text.end());

  int shift = 0;
  for (const std::string_view known : {"", "K", "M", "G", "T"}) {
    if (equal_ignoring_case(unit, known) && count > 0 && count <= size_t{INT64_MAX} >> shift) {
      return count << shift;
    }
    shift += 10;
  }
  fail("STRIDEWISE_DEVICE_MEMORY must be a positive number of bytes, which may end in K, M, G or ",
       "T; got '", text, "'");
}

Settings read_settings() {
  try {
    selected_product();
    is_checking();
    return {read_device_count(), read_device_bytes()};
  } catch (const Error& error) {
    // Many programs print only the status, which says nothing of the environment.
    static std::atomic_flag has_printed;
    if (!has_printed.test_and_set()) {
      print_diagnostic(error.what());
    }
    throw;
  }
}

}  // namespace

const Settings& settings() {
  static const Settings instance = read_settings();
  return instance;
}

}  // namespace stridewise::ascend

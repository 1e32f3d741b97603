// Checked mode, which reports what passes on a CPU and would fail on a card.

#pragma once

#include <string>
#include <string_view>

#include "stridewise/export.h"

namespace stridewise::ascend {

/// Whether STRIDEWISE_CHECK is on.
STRIDEWISE_API bool is_checking();

/// Prints "stridewise: call: mistake" on standard error, and throws `mistake` as an `Error`.
[[noreturn]] STRIDEWISE_API void report_mistake(std::string_view call, std::string_view mistake);

/// Names the allocation that `pointer` is in, or else the host's address. Takes the runtime's lock.
STRIDEWISE_API std::string describe_memory(const void* pointer);

/// Prints "stridewise: message" on standard error.
STRIDEWISE_API void print_diagnostic(std::string_view message);

}  // namespace stridewise::ascend

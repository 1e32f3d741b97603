// Where exceptions become a status, and the texts of GEGetErrorMsg and GEGetWarningMsg.

#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/function_ref.h"

namespace stridewise::graph_mode {

/// Runs the body of `call`, and returns 0. If it throws, this returns FAILED, which is also
/// GRAPH_FAILED, and the thread's error is "call: what".
uint32_t guard(std::string_view call, FunctionRef<void()> body) noexcept;

/// The same for a call that has no status to return, whose failure is only a warning.
void warn_on_failure(std::string_view call, FunctionRef<void()> body) noexcept;

}  // namespace stridewise::graph_mode

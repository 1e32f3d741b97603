#include "ascend/ge/boundary.h"

#include <array>
#include <cstdio>
#include <cstring>

#include "ascend/runtime/boundary.h"
#include "ge/ge_api.h"

namespace stridewise::graph_mode {
namespace {

// Arrays, for the same reasons as the runtime's message. What does not fit is dropped.
using Message = std::array<char, 2048>;
thread_local Message last_error;
thread_local Message warnings;

bool succeeds(std::string_view call, FunctionRef<void()> body) {
  return ascend::guard(call, ACL_ERROR_INVALID_PARAM, body) == ACL_SUCCESS;
}

ge::AscendString take(Message& message) {
  ge::AscendString text = message.data();
  message[0] = '\0';
  return text;
}

}  // namespace

uint32_t guard(std::string_view call, FunctionRef<void()> body) noexcept {
  if (succeeds(call, body)) {
    return ge::SUCCESS;
  }
  std::snprintf(last_error.data(), last_error.size(), "%s", ascend::recent_message());
  return ge::FAILED;
}

void warn_on_failure(std::string_view call, FunctionRef<void()> body) noexcept {
  if (!succeeds(call, body)) {
    const size_t used = std::strlen(warnings.data());
    std::snprintf(&warnings[used], warnings.size() - used, "%s\n", ascend::recent_message());
  }
}

}  // namespace stridewise::graph_mode

ge::AscendString ge::GEGetErrorMsgV2() {
  return stridewise::graph_mode::take(stridewise::graph_mode::last_error);
}

ge::AscendString ge::GEGetWarningMsgV2() {
  return stridewise::graph_mode::take(stridewise::graph_mode::warnings);
}

// The edge between C and C++, where exceptions become a status and the text of aclGetRecentErrMsg.

#pragma once

#include <string>
#include <string_view>

#include "acl/acl_base.h"
#include "core/fail.h"
#include "runtime/function_ref.h"
#include "stridewise/export.h"

namespace stridewise::ascend {

/// An error that knows which status the C call should return. `with_context` drops the status.
class STRIDEWISE_API StatusError : public Error {
 public:
  StatusError(aclError status, const std::string& message) : Error(message), status_(status) {}

  aclError status() const { return status_; }

 private:
  aclError status_;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_with(aclError status, const Parts&... parts) {
  throw StatusError(status, concatenate(parts...));
}

/// Runs the body of the C function `call`, and returns 0 unless it throws. A `StatusError` gives
/// its own status, any other `Error` gives `refusal`, and the rest give ACL_ERROR_BAD_ALLOC or
/// ACL_ERROR_INTERNAL_ERROR. The thread's recent message is then "call: what".
STRIDEWISE_API aclError guard(std::string_view call, aclError refusal,
                              FunctionRef<void()> body) noexcept;

/// That message, without disturbing the copy that the client may hold.
STRIDEWISE_API const char* recent_message() noexcept;

}  // namespace stridewise::ascend

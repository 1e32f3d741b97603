#include "ascend/runtime/boundary.h"

#include <array>
#include <cstdio>
#include <new>

namespace stridewise::ascend {
namespace {

// An array, because it must work without memory, and in destructors that run as a thread ends.
thread_local std::array<char, 2048> recent_message;

aclError remember(aclError status, std::string_view call, const char* cause) {
  std::snprintf(recent_message.data(), recent_message.size(), "%.*s: %s",
                static_cast<int>(call.size()), call.data(), cause);
  return status;
}

}  // namespace

aclError guard(std::string_view call, aclError refusal, FunctionRef<void()> body) noexcept {
  try {
    body();
    return ACL_SUCCESS;
  } catch (const StatusError& error) {
    return remember(error.status(), call, error.what());
  } catch (const Error& error) {
    return remember(refusal, call, error.what());
  } catch (const std::bad_alloc&) {
    return remember(ACL_ERROR_BAD_ALLOC, call, "the host is out of memory");
  } catch (const std::exception& error) {
    return remember(ACL_ERROR_INTERNAL_ERROR, call, error.what());
  } catch (...) {
    return remember(ACL_ERROR_INTERNAL_ERROR, call, "an exception of unknown type was thrown");
  }
}

}  // namespace stridewise::ascend

const char* aclGetRecentErrMsg() {
  return stridewise::ascend::recent_message.data();
}

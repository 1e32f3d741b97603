#include "ascend/runtime/boundary.h"

#include <array>
#include <cstdio>
#include <new>

namespace stridewise::ascend {
namespace {

// Arrays, because they must work without memory, and in destructors that run as a thread ends.
using Message = std::array<char, 2048>;
thread_local Message last_failure;

// Clients take the text, make further calls that may fail too, and only then print it.
thread_local Message handed_out;

aclError remember(aclError status, std::string_view call, const char* cause) {
  std::snprintf(last_failure.data(), last_failure.size(), "%.*s: %s", static_cast<int>(call.size()),
                call.data(), cause);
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

const char* recent_message() noexcept {
  return last_failure.data();
}

}  // namespace stridewise::ascend

const char* aclGetRecentErrMsg() {
  using namespace stridewise::ascend;
  handed_out = last_failure;
  return handed_out.data();
}

#include "ascend/runtime/entry.h"

#include "ascend/runtime/checking.h"
#include "ascend/runtime/host_faults.h"
#include "ascend/runtime/settings.h"
#include "ascend/runtime/stream.h"

namespace stridewise::ascend {

Entry::Entry() {
  settings();
  if (has_lost_streams()) {
    fail_with(ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
              "the runtime cannot be used in a process that was forked after work was queued");
  }
  if (is_checking()) {
    explain_host_faults();
  }
}

aclError runtime_call(std::string_view call, FunctionRef<void()> body) noexcept {
  return guard(call, ACL_ERROR_INVALID_PARAM, [&] {
    const Entry entry;
    body();
  });
}

void check_at_most(int64_t value, int64_t last, std::string_view argument) {
  if (value < 0 || value > last) {
    fail(argument, " must be from 0 to ", last, "; got ", value);
  }
}

}  // namespace stridewise::ascend

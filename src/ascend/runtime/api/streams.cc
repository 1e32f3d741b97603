// Streams.

#include "acl/acl_rt.h"
#include "ascend/runtime/context.h"
#include "ascend/runtime/entry.h"
#include "ascend/runtime/handles.h"

namespace stridewise::ascend {

namespace {

constexpr int lowest_priority = 7;

void create_stream(aclrtStream* stream) {
  required(stream, "stream");
  const Context& context = current_context();
  *stream = add_handle(std::make_shared<Stream>(context.handle, context.device));
}

std::shared_ptr<Stream> awaited_stream(aclrtStream handle) {
  std::shared_ptr<Stream> stream = find_stream(handle);
  stream->forbid_capture("be synchronised or queried");
  return stream;
}

}  // namespace

}  // namespace stridewise::ascend

using namespace stridewise::ascend;

aclError aclrtCreateStream(aclrtStream* stream) {
  return runtime_call(__func__, [&] { create_stream(stream); });
}

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t priority, uint32_t /*flags*/) {
  return runtime_call(__func__, [&] {
    check_at_most(priority, lowest_priority, "priority");
    create_stream(stream);
  });
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return runtime_call(__func__, [&] {
    const auto removed = remove_handle<Stream>(stream);
    removed->close();
    finish({removed});
  });
}

aclError aclrtDestroyStreamForce(aclrtStream stream) {
  return runtime_call(__func__, [&] { remove_handle<Stream>(stream)->abandon(); });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return runtime_call(__func__, [&] { finish({awaited_stream(stream)}); });
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout) {
  return runtime_call(__func__, [&] { finish({awaited_stream(stream)}, timeout); });
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
  return runtime_call(__func__, [&] {
    required(status, "status");
    *status = poll(awaited_stream(stream)->end()) ? ACL_STREAM_STATUS_COMPLETE
                                                  : ACL_STREAM_STATUS_NOT_READY;
  });
}

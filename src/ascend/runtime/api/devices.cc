// Devices and contexts.

#include "acl/acl_rt.h"
#include "ascend/runtime/context.h"
#include "ascend/runtime/entry.h"
#include "ascend/runtime/handles.h"
#include "ascend/runtime/settings.h"

namespace stridewise::ascend {

namespace {

// Memory stays, since clients free it afterwards.
void reset_device(int device, bool forces) {
  if (Context& context = default_context(device); forces || --context.holders <= 0) {
    release_context(context.handle);
  }
  finish(streams_where([&](const Stream& stream) { return stream.device == device; }));
}

// All devices share the host's memory, so there is nothing to switch on or off.
void check_peer(int peer) {
  check_device(peer);
  if (peer == current_context().device) {
    fail("device ", peer, " is the current device, so it is not a peer");
  }
}

}  // namespace

}  // namespace stridewise::ascend

using namespace stridewise::ascend;

aclError aclrtGetDeviceCount(uint32_t* count) {
  return runtime_call(__func__, [&] { *required(count, "count") = settings().device_count; });
}

aclError aclrtSetDevice(int32_t device) {
  return runtime_call(__func__, [&] {
    Context& context = default_context(device);
    ++context.holders;
    make_current(context);
  });
}

aclError aclrtGetDevice(int32_t* device) {
  return runtime_call(__func__, [&] { *required(device, "device") = chosen_context().device; });
}

aclError aclrtResetDevice(int32_t device) {
  return runtime_call(__func__, [&] { reset_device(device, /*forces=*/false); });
}

aclError aclrtResetDeviceForce(int32_t device) {
  return runtime_call(__func__, [&] { reset_device(device, /*forces=*/true); });
}

aclError aclrtSynchronizeDevice() {
  return runtime_call(__func__, [] {
    const int device = current_context().device;
    finish(streams_where([&](const Stream& stream) { return stream.device == device; }));
  });
}

aclError aclrtDeviceCanAccessPeer(int32_t* can_access, int32_t device, int32_t peer) {
  return runtime_call(__func__, [&] {
    check_device(device);
    check_device(peer);
    *required(can_access, "can_access") = device != peer ? 1 : 0;
  });
}

aclError aclrtDeviceEnablePeerAccess(int32_t peer, uint32_t /*flags*/) {
  return runtime_call(__func__, [&] { check_peer(peer); });
}

aclError aclrtDeviceDisablePeerAccess(int32_t peer) {
  return runtime_call(__func__, [&] { check_peer(peer); });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
  return runtime_call(__func__, [&] {
    required(context, "context");
    make_current(create_context(device));
    *context = chosen_context().handle;
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return runtime_call(__func__, [&] {
    if (find_handle<Context>(context)->is_default) {
      stridewise::fail("this is a device's default context, which aclrtResetDevice releases");
    }
    release_context(context);
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return runtime_call(__func__, [&] { make_current(*find_handle<Context>(context)); });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return runtime_call(__func__, [&] { *required(context, "context") = chosen_context().handle; });
}

// Starting and stopping, and facts about the library.

#include "acl/acl_rt.h"
#include "ascend/runtime/context.h"
#include "ascend/runtime/entry.h"
#include "ascend/runtime/product.h"

namespace stridewise::ascend {

namespace {

uint64_t initialization_count = 0;

// Nothing is released: clients go on to free memory and destroy streams, or even to launch more.
void finalize() {
  initialization_count = 0;
  finish(streams_where([](const Stream&) { return true; }));
}

}  // namespace

}  // namespace stridewise::ascend

using namespace stridewise::ascend;

aclError aclInit(const char* /*config_path*/) {
  return runtime_call(__func__, [] { ++initialization_count; });
}

aclError aclFinalize() {
  return runtime_call(__func__, [] { finalize(); });
}

aclError aclFinalizeReference(uint64_t* count) {
  return runtime_call(__func__, [&] {
    initialization_count -= initialization_count > 0 ? 1 : 0;
    if (count != nullptr) {
      *count = initialization_count;
    }
    if (initialization_count == 0) {
      finalize();
    }
  });
}

aclError aclrtGetVersion(int32_t* major, int32_t* minor, int32_t* patch) {
  return runtime_call(__func__, [&] {
    *required(major, "major") = ACL_MAJOR_VERSION;
    *required(minor, "minor") = ACL_MINOR_VERSION;
    *required(patch, "patch") = ACL_PATCH_VERSION;
  });
}

aclError aclrtGetRunMode(aclrtRunMode* mode) {
  return runtime_call(__func__, [&] { *required(mode, "mode") = ACL_HOST; });
}

const char* aclrtGetSocName() {
  const char* name = "";
  runtime_call(__func__, [&] { name = selected_product().name.c_str(); });
  return name;
}

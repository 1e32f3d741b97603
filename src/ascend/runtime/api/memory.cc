// Allocating device memory and pinned host memory.

#include "acl/acl_rt.h"
#include "ascend/runtime/context.h"
#include "ascend/runtime/entry.h"
#include "ascend/runtime/heap.h"
#include "ascend/runtime/settings.h"

namespace stridewise::ascend {

namespace {

constexpr size_t block_bytes = 32;

aclError allocate_on_device(const char* call, void** pointer, size_t size, size_t spare_bytes) {
  return runtime_call(call, [&] {
    *required(pointer, "pointer") = nullptr;
    *pointer = allocate({.call = call,
                         .size = size,
                         .device = current_context().device,
                         .charge = round_size(size, block_bytes) + spare_bytes});
  });
}

}  // namespace

}  // namespace stridewise::ascend

using namespace stridewise::ascend;

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy /*policy*/) {
  return allocate_on_device(__func__, pointer, size, block_bytes);
}

aclError aclrtMallocCached(void** pointer, size_t size, aclrtMemMallocPolicy /*policy*/) {
  return allocate_on_device(__func__, pointer, size, block_bytes);
}

aclError aclrtMallocAlign32(void** pointer, size_t size, aclrtMemMallocPolicy /*policy*/) {
  return allocate_on_device(__func__, pointer, size, 0);
}

aclError aclrtFree(void* pointer) {
  const char* call = __func__;
  return runtime_call(call, [&] { deallocate(call, MemoryKind::device, pointer); });
}

aclError aclrtMallocHost(void** pointer, size_t size) {
  const char* call = __func__;
  return runtime_call(call, [&] {
    *required(pointer, "pointer") = nullptr;
    *pointer = allocate({.call = call, .kind = MemoryKind::pinned, .size = size});
  });
}

aclError aclrtFreeHost(void* pointer) {
  const char* call = __func__;
  return runtime_call(call, [&] { deallocate(call, MemoryKind::pinned, pointer); });
}

aclError aclrtGetMemInfo(aclrtMemAttr attribute, size_t* free, size_t* total) {
  return runtime_call(__func__, [&] {
    check_at_most(attribute, ACL_HBM_MEM_P2P_HUGE1G, "attribute");
    *required(free, "free") = free_bytes(current_context().device);
    *required(total, "total") = settings().device_bytes;
  });
}

aclError aclrtMemFlush(void* pointer, size_t /*size*/) {
  return runtime_call(__func__, [&] { required(pointer, "pointer"); });
}

aclError aclrtMemInvalidate(void* pointer, size_t /*size*/) {
  return runtime_call(__func__, [&] { required(pointer, "pointer"); });
}

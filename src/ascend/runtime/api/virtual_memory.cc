// Reserving addresses, and mapping physical memory onto them.

#include <algorithm>
#include <bit>

#include "acl/acl_rt.h"
#include "ascend/runtime/context.h"
#include "ascend/runtime/entry.h"
#include "ascend/runtime/handles.h"
#include "ascend/runtime/heap.h"

namespace stridewise::ascend {

namespace {

constexpr size_t granule_bytes = huge_page_bytes;

int device_of(const aclrtPhysicalMemProp* properties) {
  const aclrtMemLocation location = required(properties, "properties")->location;
  if (location.type != ACL_MEM_LOCATION_TYPE_DEVICE) {
    fail_with(ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
              "the location's type must be ACL_MEM_LOCATION_TYPE_DEVICE; got ", int{location.type});
  }
  check_device(location.id);
  return static_cast<int>(location.id);
}

size_t whole_granules(size_t size) {
  if (size == 0) {
    fail("size must not be zero");
  }
  return round_size(size, granule_bytes);
}

void check_on_granule(size_t offset, std::string_view what) {
  if (offset % granule_bytes != 0) {
    fail_with(ACL_ERROR_RT_ADDR_UNALIGNED, what, " must be a multiple of the granularity, ",
              granule_bytes, "; got ", offset);
  }
}

struct Place {
  std::shared_ptr<Allocation> reservation;
  size_t offset = 0;
};

Place find_place(void* pointer) {
  const auto found = find_allocation(pointer);
  if (!found || found->kind() != MemoryKind::reserved || found->is_freed()) {
    fail(hexadecimal(pointer), " is not among the addresses of any aclrtReserveMemAddress");
  }
  return {found, static_cast<size_t>(static_cast<std::byte*>(pointer) - found->data())};
}

}  // namespace

}  // namespace stridewise::ascend

using namespace stridewise::ascend;

aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp* properties,
                                          aclrtMemGranularityOptions option, size_t* granularity) {
  return runtime_call(__func__, [&] {
    required(properties, "properties");
    check_at_most(option, ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED, "option");
    *required(granularity, "granularity") = granule_bytes;
  });
}

aclError aclrtReserveMemAddress(void** pointer, size_t size, size_t alignment, void* expected,
                                uint64_t /*flags*/) {
  const char* call = __func__;
  return runtime_call(call, [&] {
    *required(pointer, "pointer") = nullptr;
    if (expected != nullptr) {
      fail_with(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "the expected address must be null");
    }
    if (alignment != 0 && !std::has_single_bit(alignment)) {
      stridewise::fail("alignment must be 0 or a power of two; got ", alignment);
    }
    *pointer = allocate({.call = call,
                         .kind = MemoryKind::reserved,
                         .size = whole_granules(size),
                         .alignment = std::max(alignment, granule_bytes)});
  });
}

aclError aclrtReleaseMemAddress(void* pointer) {
  const char* call = __func__;
  return runtime_call(call, [&] { deallocate(call, MemoryKind::reserved, pointer); });
}

aclError aclrtMallocPhysical(aclrtDrvMemHandle* handle, size_t size,
                             const aclrtPhysicalMemProp* properties, uint64_t /*flags*/) {
  return runtime_call(__func__, [&] {
    *required(handle, "handle") = nullptr;
    *handle =
        add_handle(std::make_shared<PhysicalMemory>(device_of(properties), whole_granules(size)));
  });
}

aclError aclrtFreePhysical(aclrtDrvMemHandle handle) {
  return runtime_call(__func__, [&] { remove_handle<PhysicalMemory>(handle); });
}

aclError aclrtMapMem(void* pointer, size_t size, size_t offset, aclrtDrvMemHandle handle,
                     uint64_t /*flags*/) {
  return runtime_call(__func__, [&] {
    const Place place = find_place(pointer);
    check_on_granule(place.offset, "the pointer's offset in its reservation");
    check_on_granule(offset, "offset");
    place.reservation->map(place.offset, whole_granules(size), find_handle<PhysicalMemory>(handle),
                           offset);
  });
}

aclError aclrtUnmapMem(void* pointer) {
  const char* call = __func__;
  return runtime_call(call, [&] {
    const Place place = find_place(pointer);
    const Extent mapping = place.reservation->mapping_at(place.offset);
    check_unused(call, *place.reservation, mapping);

    // Unlike an allocation, a mapping cannot linger for queued work: its addresses may be reused.
    synchronize(place.reservation->uses.end_of(mapping));
    place.reservation->unmap(place.offset);
  });
}

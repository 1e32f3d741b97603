// The table of allocations. Checked mode remembers freed ones too, and lists leaks at exit.

#pragma once

#include <memory>
#include <string_view>

#include "ascend/runtime/allocation.h"

namespace stridewise::ascend {

void* allocate(const Allocation::Request& request);

/// Takes null, or what `allocate` returned for this kind. Work that is queued keeps the memory.
void deallocate(std::string_view call, MemoryKind kind, void* pointer);

/// The allocation that `pointer` is in or just past. Null for the client's own memory.
std::shared_ptr<Allocation> find_allocation(const void* pointer);

/// In checked mode, reports unsynchronised work in memory that is about to go.
void check_unused(std::string_view call, const Allocation& allocation, const Extent& extent);

}  // namespace stridewise::ascend

#include "ascend/runtime/heap.h"

#include <deque>

#include "ascend/runtime/checking.h"
#include "ascend/runtime/handles.h"
#include "ascend/runtime/stream.h"

namespace stridewise::ascend {

namespace {

// Freed addresses are kept from reuse within these limits, which spare the address space.
constexpr size_t most_remembered = 4096;
constexpr size_t most_remembered_bytes = size_t{256} << 30;

constexpr int most_leaks_listed = 10;

struct Heap {
  std::map<uintptr_t, std::shared_ptr<Allocation>> by_address;
  std::deque<Extent> freed;
  size_t freed_bytes = 0;
};

void remember_freed(const Extent& extent) {
  Heap& heap = immortal<Heap>();
  heap.freed.push_back(extent);
  heap.freed_bytes += extent.end - extent.begin;

  while (heap.freed.size() > most_remembered || heap.freed_bytes > most_remembered_bytes) {
    const Extent oldest = heap.freed.front();
    heap.freed.pop_front();
    heap.freed_bytes -= oldest.end - oldest.begin;
    heap.by_address.erase(oldest.begin);
  }
}

// What is wrong with freeing `pointer` as memory of this kind, if anything.
std::string fault_in_freeing(const Allocation* allocation, MemoryKind kind, const void* pointer) {
  if (allocation == nullptr) {
    return concatenate(hexadecimal(pointer), " is not memory that the runtime has allocated");
  }
  if (allocation->is_freed()) {
    return concatenate("use after free: ", allocation->describe(), " has been freed already");
  }
  if (allocation->data() != pointer) {
    return concatenate(hexadecimal(pointer), " is not the start of ", allocation->describe());
  }
  if (allocation->kind() != kind) {
    return concatenate("this is the wrong call for freeing ", allocation->describe());
  }
  return "";
}

// This runs after the client's static destructors, which may free memory.
[[gnu::destructor]] void warn_of_leaks() {
  const Lock lock;
  const auto& allocations = immortal<Heap>().by_address;
  const size_t physical_count = handles<PhysicalMemory>().size();
  if ((allocations.empty() && physical_count == 0) || !is_checking() || has_lost_streams()) {
    return;
  }

  int count = 0;
  for (const auto& [address, allocation] : allocations) {
    if (!allocation->is_freed() && ++count <= most_leaks_listed) {
      print_diagnostic(concatenate("warning: leak: ", allocation->describe(), " was never freed"));
    }
  }
  if (count > most_leaks_listed) {
    print_diagnostic(concatenate("warning: leak: and ", count - most_leaks_listed, " more"));
  }
  if (physical_count > 0) {
    print_diagnostic(concatenate("warning: leak: ", physical_count,
                                 " of aclrtMallocPhysical's handles were never freed"));
  }
}

}  // namespace

void* allocate(const Allocation::Request& request) {
  const auto allocation = std::make_shared<Allocation>(request);
  immortal<Heap>().by_address[allocation->extent().begin] = allocation;
  return allocation->data();
}

void deallocate(std::string_view call, MemoryKind kind, void* pointer) {
  if (pointer == nullptr) {
    return;
  }

  const std::shared_ptr<Allocation> allocation = find_allocation(pointer);
  if (const std::string fault = fault_in_freeing(allocation.get(), kind, pointer); !fault.empty()) {
    is_checking() ? report_mistake(call, fault) : fail(fault);
  }
  check_unused(call, *allocation, allocation->extent());

  allocation->free();
  if (is_checking()) {
    remember_freed(allocation->extent());
  } else {
    immortal<Heap>().by_address.erase(allocation->extent().begin);
  }
}

std::shared_ptr<Allocation> find_allocation(const void* pointer) {
  const auto& allocations = immortal<Heap>().by_address;
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const auto next = allocations.upper_bound(address);
  if (next == allocations.begin() || !std::prev(next)->second->is_near(address)) {
    return nullptr;
  }
  return std::prev(next)->second;
}

void check_unused(std::string_view call, const Allocation& allocation, const Extent& extent) {
  if (!is_checking()) {
    return;
  }

  for (const Uses* uses : {&allocation.uses.writes, &allocation.uses.reads}) {
    if (const Point* use = uses->first_after({}, extent)) {
      report_mistake(call, concatenate("use after free: ", allocation.describe(), " is in use by ",
                                       use->call, ", which has not been synchronised"));
    }
  }
}

}  // namespace stridewise::ascend

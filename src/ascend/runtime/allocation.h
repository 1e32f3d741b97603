// Memory that the runtime has handed out.
//
// In checked mode an allocation has two ranges of addresses. The client gets one that faults when
// touched, and streams work in the other. Pinned host memory shows through both, except where a
// result has not been synchronised.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ascend/runtime/capacity.h"
#include "ascend/runtime/pages.h"
#include "ascend/runtime/uses.h"

namespace stridewise::ascend {

enum class MemoryKind : uint8_t { device, pinned, reserved };

/// What aclrtMallocPhysical makes.
struct PhysicalMemory {
  static constexpr std::string_view noun = "physical memory";

  PhysicalMemory(int device, size_t size) : charge(device, size), pages(size, Backing::shareable) {}

  Charge charge;
  Pages pages;
};

class Allocation : public std::enable_shared_from_this<Allocation> {
 public:
  struct Request {
    std::string_view call;
    MemoryKind kind = MemoryKind::device;
    size_t size = 0;
    size_t alignment = 1;
    int device = 0;

    /// How much of the device's memory it takes.
    size_t charge = 0;
  };

  explicit Allocation(const Request& request);

  MemoryKind kind() const { return request_.kind; }
  bool is_freed() const { return !charge_; }

  /// The client's pointer.
  std::byte* data() const { return client_.data(); }

  /// The bytes that the client asked for.
  Extent extent() const;

  /// Whether the address is in it, or in the slack that follows it.
  bool is_near(uintptr_t address) const;

  /// Where a stream finds the client's `pointer`.
  std::byte* working_address(const void* pointer) const;

  /// Such as "allocation 3 (96 bytes at 0x7f20a000, from aclrtMalloc on device 0)".
  std::string describe() const;

  /// Returns its charge to the device. In checked mode the client's addresses fault from now on.
  void free();

  // For reserved addresses.
  void map(size_t offset, size_t size, std::shared_ptr<PhysicalMemory> memory,
           size_t memory_offset);
  Extent mapping_at(size_t offset) const;
  void unmap(size_t offset);
  bool is_mapped(const Extent& wanted) const;

  /// For pinned memory: keeps the host out of the pages that a copy fills until it is observed.
  void hide(const Extent& result, const Point& copied, const Milestone& before);

  MemoryUses uses;

 private:
  struct Mapping {
    size_t size = 0;
    std::shared_ptr<PhysicalMemory> memory;
  };

  Pages& working_pages() { return working_ ? *working_ : client_; }
  void set_accessible(const Extent& pages, bool is_accessible);
  void reveal_observed(const Extent& pages);

  Request request_;
  std::optional<Charge> charge_;
  Pages client_;
  std::optional<Pages> working_;
  std::map<size_t, Mapping> mappings_;
  Uses hidden_;
  int64_t number_;
};

std::string hexadecimal(const void* pointer);

/// The allocation or, if that is null, the host's address.
std::string describe_place(const Allocation* allocation, const void* pointer);

}  // namespace stridewise::ascend

#include "ascend/runtime/allocation.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "ascend/runtime/checking.h"
#include "core/fail.h"

namespace stridewise::ascend {

namespace {

int64_t allocation_count = 0;

// A page of slack holds the spare bytes, and keeps a small overrun out of the next allocation.
size_t size_with_slack(size_t size) {
  return round_size(size, page_bytes()) + page_bytes();
}

Backing backing_of(MemoryKind kind) {
  if (kind == MemoryKind::reserved) {
    return Backing::none;
  }
  return kind == MemoryKind::pinned && is_checking() ? Backing::shareable : Backing::exclusive;
}

}  // namespace

Allocation::Allocation(const Request& request)
    : request_(request),
      charge_(std::in_place, request.device, request.charge),
      client_(size_with_slack(request.size),
              is_checking() ? Backing::none : backing_of(request.kind), request.alignment),
      number_(++allocation_count) {
  if (is_checking()) {
    working_.emplace(client_.size(), backing_of(kind()));
    if (kind() == MemoryKind::pinned) {
      client_.show(0, client_.size(), *working_, 0);
    }
  }
}

Extent Allocation::extent() const {
  const auto begin = reinterpret_cast<uintptr_t>(data());
  return {begin, begin + request_.size};
}

bool Allocation::is_near(uintptr_t address) const {
  return address - extent().begin < client_.size();
}

std::byte* Allocation::working_address(const void* pointer) const {
  return (working_ ? working_->data() : data()) + (static_cast<const std::byte*>(pointer) - data());
}

std::string Allocation::describe() const {
  const std::string place =
      kind() == MemoryKind::device ? concatenate(" on device ", request_.device) : "";
  return concatenate("allocation ", number_, " (", request_.size, " bytes at ", hexadecimal(data()),
                     ", from ", request_.call, place, ")");
}

void Allocation::free() {
  charge_.reset();
  mappings_.clear();
  if (working_) {
    working_.reset();
    client_.clear(0, client_.size());
  }
}

void Allocation::map(size_t offset, size_t size, std::shared_ptr<PhysicalMemory> memory,
                     size_t memory_offset) {
  const size_t available = memory->pages.size();
  if (memory_offset > available || size > available - memory_offset) {
    fail(size, " bytes at offset ", memory_offset, " leave the physical memory, which has ",
         available);
  }
  if (offset + size > request_.size) {
    fail(size, " bytes at offset ", offset, " leave ", describe());
  }

  const auto next = mappings_.lower_bound(offset + size);
  if (next != mappings_.begin() && std::prev(next)->first + std::prev(next)->second.size > offset) {
    fail(size, " bytes at offset ", offset, " of ", describe(), " overlap an earlier mapping");
  }

  working_pages().show(offset, size, memory->pages, memory_offset);
  mappings_[offset] = {size, std::move(memory)};
}

Extent Allocation::mapping_at(size_t offset) const {
  const auto found = mappings_.find(offset);
  if (found == mappings_.end()) {
    fail("no mapping starts at offset ", offset, " of ", describe());
  }
  return {extent().begin + offset, extent().begin + offset + found->second.size};
}

void Allocation::unmap(size_t offset) {
  const Extent mapping = mapping_at(offset);
  working_pages().clear(offset, mapping.end - mapping.begin);
  mappings_.erase(offset);
}

bool Allocation::is_mapped(const Extent& wanted) const {
  size_t covered = wanted.begin - extent().begin;
  auto next = mappings_.upper_bound(covered);
  next = next != mappings_.begin() ? std::prev(next) : next;
  for (; next != mappings_.end() && next->first <= covered && extent().begin + covered < wanted.end;
       ++next) {
    covered = std::max(covered, next->first + next->second.size);
  }
  return extent().begin + covered >= wanted.end;
}

void Allocation::set_accessible(const Extent& pages, bool is_accessible) {
  client_.set_accessible(pages.begin - extent().begin, pages.end - pages.begin, is_accessible);
}

void Allocation::hide(const Extent& result, const Point& copied, const Milestone& before) {
  // A page that also holds other data must stay accessible.
  const size_t page = page_bytes();
  const Extent pages = {round_size(result.begin, page), result.end == extent().end
                                                            ? round_size(result.end, page)
                                                            : result.end / page * page};
  if (pages.begin >= pages.end) {
    return;
  }

  set_accessible(pages, false);
  hidden_.add(pages, Milestone(copied), before);
  copied.stream->observed.at(copied.count, [weak = weak_from_this(), pages] {
    if (const auto alive = weak.lock()) {
      alive->reveal_observed(pages);
    }
  });
}

void Allocation::reveal_observed(const Extent& pages) {
  set_accessible(pages, true);
  hidden_.visit(pages, [&](const Extent& stretch, const Milestone& copied) {
    if (!copied.is_observed()) {
      set_accessible(stretch, false);
    }
  });
}

std::string hexadecimal(const void* pointer) {
  std::array<char, 24> text{};
  std::snprintf(text.data(), text.size(), "%p", pointer);
  return pointer == nullptr ? "null" : text.data();
}

std::string describe_place(const Allocation* allocation, const void* pointer) {
  return allocation != nullptr ? allocation->describe() : "host memory at " + hexadecimal(pointer);
}

}  // namespace stridewise::ascend

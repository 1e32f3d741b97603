// The memory that one argument of a call touches, and the rules for touching it.

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ascend/runtime/allocation.h"
#include "ascend/runtime/launch.h"
#include "ascend/runtime/stream.h"

namespace stridewise::ascend {

struct Operand {
  std::string argument;
  Access access = Access::read;
  Extent extent;

  /// Null for the client's own memory.
  std::shared_ptr<Allocation> allocation;

  /// What stands for the client's pointer in the work.
  std::byte* address = nullptr;

  /// Whether bytes within the extent are left alone, as between the rows of a pitched copy.
  bool has_gaps = false;

  bool reads() const { return access != Access::write; }
  bool writes() const { return access != Access::read; }
  bool is_on_device() const { return allocation && allocation->kind() != MemoryKind::pinned; }

  MemoryUses& uses() const;

  /// The allocation, or else the host's address.
  std::string describe() const;
};

/// For a range that is not empty. Checked mode reports freed memory and a range out of bounds.
Operand locate(std::string_view call, const DeviceRange& range);

/// The same for an operator or a model, for which checked mode also reports host memory.
Operand locate_on_device(std::string_view call, const DeviceRange& range);

/// Throws if its memory has been freed or unmapped since it was located.
void check_still_there(std::string_view call, const Operand& operand);

/// In checked mode, reports reading what another stream writes with no event in between.
void check_order(std::string_view call, const Operand& operand, const Stream& stream);

/// Queues `work`, which keeps the operands' memory until it has run.
void enqueue_work(Stream& stream, std::string_view call, const std::vector<Operand>& operands,
                  std::function<void()> work);

/// The same if there is a stream. Otherwise it runs `work` now, after the queued work that it would
/// race with. Checked mode instead reports reading a result that has not been synchronised.
void perform(std::string_view call, Stream* stream, const std::vector<Operand>& operands,
             std::function<void()> work);

}  // namespace stridewise::ascend

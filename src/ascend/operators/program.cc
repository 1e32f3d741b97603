#include "ascend/operators/program.h"

#include <algorithm>
#include <cstring>

#include "core/overlap.h"
#include "ops/reduce/totals.h"
#include "runtime/memory.h"

namespace stridewise::ascend::operators {
namespace {

std::byte* next_cache_line(std::byte* address) {
  return address + (-reinterpret_cast<uintptr_t>(address) % cache_line_bytes);
}

bool is_same_view(const View& first, const View& second) {
  return first.storage().data() == second.storage().data() && first.offset() == second.offset() &&
         TensorSpec::of(first) == TensorSpec::of(second);
}

bool would_be_overwritten(const Program::Slot& input, std::span<const Program::Slot> slots,
                          const Frame& frame, bool works_in_place) {
  return std::any_of(slots.begin(), slots.end(), [&](const Program::Slot& output) {
    if (output.access == Access::read || output.bytes == 0) {
      return false;
    }
    const View read = frame[input.whole];
    const View written = frame[output.whole];
    return !(works_in_place && is_same_view(read, written)) && overlap(read, written);
  });
}

}  // namespace

int64_t Program::workspace_bytes() const {
  return add_scratch(add_scratch(temporary_bytes, scratch_bytes), cache_line_bytes);
}

void Program::run(std::span<std::byte* const> data, std::byte* workspace) const {
  std::vector<Buffer> buffers;
  if (workspace == nullptr) {
    workspace = buffers.emplace_back(workspace_bytes()).data();
  }
  workspace = next_cache_line(workspace);

  Frame frame = {.slots = {}, .scratch = workspace + temporary_bytes};
  for (size_t index = 0; index < slots.size(); ++index) {
    std::byte* const base = index < data.size() ? data[index] : workspace;
    frame.slots.emplace_back(base + slots[index].start, slots[index].bytes);
  }

  // Addresses may change with every launch, so only now is it known which tensors overlap.
  const std::span<const Slot> given(slots.data(), data.size());
  for (const Slot& slot : given) {
    if (slot.access == Access::read && slot.bytes > 0 &&
        would_be_overwritten(slot, given, frame, works_in_place)) {
      std::span<std::byte>& storage = frame.slots[slot.whole.slot];
      std::byte* const aside = buffers.emplace_back(slot.bytes).data();
      std::memcpy(aside, storage.data(), storage.size());
      storage = {aside, storage.size()};
    }
  }

  for (const Step& step : steps) {
    step(frame);
  }
}

}  // namespace stridewise::ascend::operators

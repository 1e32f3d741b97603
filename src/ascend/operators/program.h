// What a launch runs: a few steps on the engine, over the client's tensors and some temporary ones.

#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ascend/operators/operand.h"
#include "ascend/runtime/launch.h"

namespace stridewise::ascend::operators {

/// The memory of one launch.
struct Frame {
  MutableView operator[](const Operand& operand) const {
    return {slots[operand.slot], operand.dtype, operand.shape, operand.strides, operand.offset};
  }

  template <class ViewType>
  std::vector<ViewType> views(std::span<const Operand> operands) const {
    std::vector<ViewType> list;
    list.reserve(operands.size());
    for (const Operand& operand : operands) {
      list.push_back((*this)[operand]);
    }
    return list;
  }

  std::vector<std::span<std::byte>> slots;

  /// Starts a cache line, and keeps nothing from one step to the next.
  std::byte* scratch = nullptr;
};

using Step = std::function<void(const Frame&)>;

struct Program {
  struct Slot {
    Operand whole;
    Access access;

    /// Counted from the client's data pointer or, for a temporary, from the start of the workspace.
    int64_t start;
    int64_t bytes;
  };

  /// Enough for the temporaries and the scratch memory, wherever it starts.
  int64_t workspace_bytes() const;

  /// `data` has a pointer for each of the client's slots. Without a workspace this allocates one.
  void run(std::span<std::byte* const> data, std::byte* workspace) const;

  /// The client's come first.
  std::vector<Slot> slots;
  std::vector<Step> steps;

  int64_t temporary_bytes = 0;
  int64_t scratch_bytes = 0;

  /// Whether an input may be the very view that is written. Any other input that shares memory
  /// with an output is copied aside first, so results are always those of separate tensors.
  bool works_in_place = false;
};

}  // namespace stridewise::ascend::operators

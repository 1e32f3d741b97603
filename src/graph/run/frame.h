// Holds the values that pass between a graph's stages during one run.

#pragma once

#include <optional>
#include <vector>

#include "ops/tensor_spec.h"
#include "runtime/memory.h"

namespace stridewise::graph {

/// Like the arena, it keeps its memory from run to run, and values that are not alive at the same
/// time share it.
class Frame {
 public:
  /// Leaves this many empty slots.
  void reset(size_t slot_count);

  const View& operator[](int slot) const { return *slots_[slot].view; }

  /// For a value that has memory of its own.
  void set(int slot, View value) { slots_[slot] = {std::move(value)}; }

  /// Room for a value with dense strides, until its slot is released.
  MutableView add(int slot, const TensorSpec& spec);

  void release(int slot);

 private:
  struct Block {
    Buffer memory;
    int64_t bytes = 0;
    bool is_taken = false;
  };
  struct Slot {
    std::optional<View> view{};
    std::optional<size_t> block{};
  };

  size_t take_block(int64_t bytes);

  std::vector<Block> blocks_;
  std::vector<Slot> slots_;
};

}  // namespace stridewise::graph

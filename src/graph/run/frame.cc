#include "graph/run/frame.h"

#include <algorithm>
#include <tuple>

#include "core/fail.h"

namespace stridewise::graph {

void Frame::reset(size_t slot_count) {
  slots_.assign(slot_count, {});
  for (Block& block : blocks_) {
    block.is_taken = false;
  }
}

MutableView Frame::add(int slot, const TensorSpec& spec) {
  const int64_t bytes = byte_count(spec.shape, spec.dtype);
  const size_t block = take_block(bytes);
  MutableView view(std::span(blocks_[block].memory.data(), bytes), spec.dtype, spec.shape,
                   spec.strides);
  slots_[slot] = {view, block};
  return view;
}

void Frame::release(int slot) {
  if (const std::optional<size_t> block = std::exchange(slots_[slot], {}).block) {
    blocks_[*block].is_taken = false;
  }
}

// The smallest free block that is large enough, or else the largest, which then grows.
size_t Frame::take_block(int64_t bytes) {
  auto best = std::ranges::min_element(blocks_, {}, [&](const Block& block) {
    return std::tuple(block.is_taken, block.bytes < bytes, std::abs(block.bytes - bytes));
  });
  if (best == blocks_.end() || best->is_taken) {
    best = blocks_.emplace(blocks_.end());
  }
  if (best->bytes < bytes) {
    best->memory.discard();
    best->bytes = 0;
    *best = {with_context("intermediate tensors", [&] { return Buffer(bytes); }), bytes};
  }
  best->is_taken = true;
  return best - blocks_.begin();
}

}  // namespace stridewise::graph

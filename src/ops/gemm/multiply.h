// The loop over panels and passes, beneath every floating-point product and direct convolution.
//
// A caller brings a *chunk* of its left operand into the second-level cache: some rows, over part
// of the depth. `multiply_chunk` takes the right operand's panels past it one at a time, each in
// *passes* short enough that their weights stay in the first level. With a depth of 1152 in chunks
// of 576, passes of 288 and two panels, the kernel calls come in this order:
//
//                chunk 0          chunk 1
//     steps    0-287  288-575   576-863  864-1151
//     panel 0    1       2         5        6      then its epilogue
//     panel 1    3       4         7        8      then its epilogue
//
// Chunks and passes fix the order of every sum, so they must not depend on the thread count.

#pragma once

#include <cstdint>
#include <optional>

#include "kernels/gemm/float.h"
#include "ops/gemm/panels.h"
#include "ops/gemm/skipping.h"
#include "runtime/isa.h"

namespace stridewise {

/// Word `k` of line `l` is `data[line_offsets[l] + depth_offsets[k]]`. Evenly spaced offsets make
/// that a strided matrix, and a window's make it a convolution's input, with no im2col copy.
struct LeftOperand {
  const void* data;
  const int64_t* line_offsets;
  int64_t lines;
  int64_t line_pixels = 1;       ///< For a kernel whose lines are rows of pixels.
  const int64_t* depth_offsets;  ///< From the chunk's first step on.
  bool is_depth_contiguous;
  bool has_tiny_numbers = false;  ///< Only for a kernel that takes subnormals for zeros.
};

/// Here and in `ProductOutput`, a panel is named by its first column, counted from the task's.
class RightOperand {
 public:
  struct Pass {
    const void* words;
    bool has_tiny_numbers = false;
  };

  /// The panel's words for one pass, which it may have to pack first.
  virtual Pass open(int64_t column, int64_t columns, int64_t step, int64_t steps) const = 0;

  /// Where to prefetch those words from.
  virtual const void* locate(int64_t column, int64_t step) const = 0;

  virtual const float* bias(int64_t column) const = 0;

 protected:
  ~RightOperand() = default;
};

/// One group's columns, from `first_column` on, of weights that were packed beforehand.
class PackedOperand final : public RightOperand {
 public:
  PackedOperand(const PackedPanels& panels, int64_t group, int64_t first_column)
      : panels_(panels), group_(group), first_column_(first_column) {}

  Pass open(int64_t column, int64_t /*columns*/, int64_t step, int64_t /*steps*/) const override {
    return {locate(column, step)};
  }

  const void* locate(int64_t column, int64_t step) const override {
    return panels_.words(group_, first_column_ + column, step);
  }

  const float* bias(int64_t column) const override {
    return panels_.bias(group_, first_column_ + column);
  }

 private:
  const PackedPanels& panels_;
  int64_t group_;
  int64_t first_column_;
};

/// Takes a panel's sums once they are whole.
class ProductOutput {
 public:
  struct Target {
    kernels::Sums place;
    kernels::Epilogue epilogue;
  };

  /// Where the last pass can write its results itself, if anywhere.
  virtual std::optional<Target> target(int64_t column, int64_t columns) const = 0;

  /// For a panel that had no target.
  virtual void finish(int64_t column, int64_t columns, float* sums) const = 0;

 protected:
  ~ProductOutput() = default;
};

using FloatSkipping = ZeroSkipping<kernels::GemmPanel>;

/// It never skips unless these weights ignore zeros.
FloatSkipping skipping_for(const PackedPanels& weights, const SkippedBlock& block,
                           const Machine& machine);

/// What stays the same for all the chunks of a task.
struct BlockProduct {
  kernels::GemmKernel kernel;
  int64_t columns;
  int64_t panel_width;
  int64_t depth;
  int64_t pass_depth;
  int64_t run_words = 1;  ///< As in `GemmPanel`.

  /// Where the first panel's sums wait, and how far on each next one's do. With a single chunk each
  /// kernel call may use the same room.
  kernels::Sums sums;
  int64_t sums_spacing;

  /// Without one, the whole sums are left where they wait.
  const ProductOutput* output;

  /// What to prefetch during the last pass, if not the first panel.
  const void* next_weights = nullptr;

  /// Used for chunks that are a single pass.
  FloatSkipping skipping = {};
  std::byte* skipping_scratch = nullptr;
};

/// Adds the products of the depth's steps from `first_step` to `end_step`.
void multiply_chunk(const BlockProduct& product, const LeftOperand& a, const RightOperand& b,
                    int64_t first_step, int64_t end_step);

}  // namespace stridewise

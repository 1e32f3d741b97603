// Takes finished sums to the output: residual, activation, conversion and layout.
//
// Where a kernel's vectors fit the output as they are, it writes there itself. Any other sums are
// finished in scratch while they are still in cache, and then copied out.

#pragma once

#include <cstdint>
#include <optional>

#include "kernels/copy/box.h"
#include "kernels/epilogue.h"
#include "ops/conv/plan.h"
#include "ops/conv/problem.h"
#include "ops/conv/tiling/blocks.h"

namespace stridewise {

/// Some of the outputs.
struct OutputPatch {
  const Block& block;
  int64_t first_filter;  ///< Among all the output's channels.
  int64_t filters;
};

/// Where a kernel puts a patch's first output, and what it does on the way.
struct OutputTarget {
  float* data;
  kernels::Epilogue epilogue = {};
};

/// Lists of strides run `[pixel axes..., filter]`.
class OutputStore {
 public:
  /// A patch's outputs are `spacing` apart along each pixel axis, or adjacent.
  OutputStore(const ConvProblem& problem, Lanes lanes, const Dims& spacing = {});

  /// Whether the kernel can do it all, given aligned operands.
  static bool is_direct(const ConvProblem& problem, Lanes lanes);

  /// Between a patch's elements in the output.
  const Dims& strides() const { return output_.in_patch; }

  /// The patch's place in the output, if a kernel can write there.
  std::optional<OutputTarget> target(const ConvOperands& operands, const OutputPatch& patch) const;

  /// The room that `finish` needs for sums that take `sum_floats`.
  int64_t scratch_floats(int64_t sum_floats) const { return has_residual_ ? sum_floats : 0; }

  /// For sums that went to scratch. Overwrites them, and the gaps between them.
  void finish(float* sums, const Dims& sum_strides, const ConvOperands& operands,
              const OutputPatch& patch, float* scratch) const;

 private:
  struct Addressing {
    Dims in_tensor;
    Dims in_patch;
  };

  int64_t start_of(const OutputPatch& patch, const Addressing& tensor) const;

  // The moves from scratch to a tensor.
  kernels::Box box_for(const OutputPatch& patch, const Dims& sum_strides, const Addressing& tensor,
                       int64_t fold_stride) const;

  Isa isa_;
  DType dtype_;
  int64_t element_bytes_;
  Activation activation_;
  bool has_residual_;
  bool is_direct_;
  FilterFold fold_;
  Addressing output_;
  Addressing residual_;
};

}  // namespace stridewise

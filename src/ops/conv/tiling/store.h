// Takes finished sums to the output, through the epilogue and into the output's layout.
//
// Where a kernel can do all of the epilogue, and its vectors fit the output as they are, it writes
// there itself. Any other sums are *staged*: finished in scratch while they are still in cache, and
// then copied out.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernels/copy/box.h"
#include "kernels/epilogue.h"
#include "ops/conv/plan.h"
#include "ops/conv/problem.h"
#include "ops/conv/tiling/blocks.h"
#include "ops/conv/tiling/schedule.h"

namespace stridewise {

/// Some of the outputs.
struct OutputPatch {
  const Block& block;
  int64_t first_filter;  ///< Among all the output's channels.
  int64_t filters;
};

/// Tells any listener of a finished patch, if its pixels are consecutive.
void announce(const OutputPatch& patch, const ConvProblem& problem, const ConvOperands& operands);

/// Where a kernel puts a patch's first output, and what a floating-point one does on the way.
struct OutputTarget {
  float* floats() const { return reinterpret_cast<float*>(data); }

  /// For a floating-point kernel, so many elements further on.
  OutputTarget moved_by(int64_t offset) const {
    return {data + offset * (epilogue.rounds ? 2 : 4), epilogue.moved_by(offset)};
  }

  std::byte* data;
  kernels::Epilogue epilogue = {};
};

/// Lists of strides count elements, and run `[pixel axes..., filter]`.
class OutputStore {
 public:
  /// A patch's outputs are `spacing` apart along each pixel axis, or adjacent.
  OutputStore(const ConvProblem& problem, Lanes lanes, const Dims& spacing = {});

  /// Whether the kernel can do it all. A float32 one also needs aligned operands.
  static bool is_direct(const ConvProblem& problem, Lanes lanes);

  /// What a kernel leaves in scratch: the output's own type if that is float64 or needs only to
  /// be copied, and otherwise float32.
  static DType staged_dtype(const ConvProblem& problem);

  /// For each output, in patches of this size.
  static double cycles_per_output(const ConvProblem& problem, Lanes lanes, const Dims& extents,
                                  int64_t filters);

  /// Of a task that delivers all its outputs at once.
  static TaskCost cost(const ConvProblem& problem, Lanes lanes, const TaskSize& size);

  /// Between a patch's elements in the output.
  const Dims& strides() const { return output_.in_patch; }

  /// The patch's place in the output, if a kernel can write there.
  std::optional<OutputTarget> target(const ConvOperands& operands, const OutputPatch& patch) const;

  /// The room that `finish` needs for so many staged sums, in whole cache lines.
  int64_t scratch_bytes(int64_t sums) const;

  /// For staged sums. Overwrites them, and the gaps between them.
  void finish(void* sums, const Dims& sum_strides, const ConvOperands& operands,
              const OutputPatch& patch, void* scratch) const;

  /// Applies any byte map to a patch of the output, while that is still in cache.
  void map_bytes(const ConvOperands& operands, const OutputPatch& patch) const;

 private:
  struct Addressing {
    Dims in_tensor;
    Dims in_patch;
  };

  int64_t start_of(const OutputPatch& patch, const Addressing& tensor) const;

  // The moves from scratch to a tensor.
  kernels::Box box_for(const OutputPatch& patch, const Dims& sum_strides, const Addressing& tensor,
                       int64_t shuffle_stride) const;

  Isa isa_;
  Epilogue epilogue_;
  int64_t element_bytes_;  // In the output, and in the residual.
  DType staged_dtype_;
  bool is_direct_;
  PixelShuffle shuffle_;
  Addressing output_;
  Addressing residual_;
};

}  // namespace stridewise

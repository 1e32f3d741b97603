// Takes a block's finished sums to the output: residual, activation, conversion and layout.
//
// Float32 sums that need no more than a clip leave the kernel's registers for the output directly.
// Any others are finished in scratch while they are still in cache, and then copied out.

#pragma once

#include <cstdint>
#include <vector>

#include "kernels/conv.h"
#include "ops/conv/blocks.h"
#include "ops/conv/plan.h"
#include "ops/conv/problem.h"

namespace stridewise {

/// One panel's share of a block, wherever its sums are.
struct PanelOutput {
  const Block& block;
  int64_t first_filter;  ///< Among all the output's channels.
  int64_t filters;
  const float* scales;  ///< For requantising.
};

class OutputStore {
 public:
  /// For blocks of `extents` outputs, and panels of up to `width` filters.
  OutputStore(const ConvProblem& problem, const Dims& extents, int64_t width, Lanes lanes);

  /// Whether the kernel can do it all, given aligned operands.
  static bool is_direct(const ConvProblem& problem, Lanes lanes);

  /// The room that one panel's sums take.
  int64_t panel_words() const { return panel_words_; }

  /// The room that `finish` needs besides.
  int64_t scratch_words() const { return has_residual_ ? panel_words_ : 0; }

  kernels::Sums in_scratch(kernels::Word* sums) const {
    return {sums, sums_lines_.data(), sums_strides_.back()};
  }

  /// Has `panel`, a last pass, write the output itself, and returns whether it can.
  bool aim_at_output(kernels::ConvPanel& panel, const ConvOperands& operands,
                     const PanelOutput& part) const;

  /// For the sums of a last pass that could not.
  void finish(kernels::Word* sums, const ConvOperands& operands, const PanelOutput& part,
              kernels::Word* scratch) const;

 private:
  // Lists of strides run `[pixel axes..., filter]`.
  static int64_t offset_of(const PanelOutput& part, const Dims& strides);
  void copy(const PanelOutput& part, const std::byte* source, const Dims& source_strides,
            std::byte* destination, const Dims& destination_strides) const;
  void requantize(kernels::Word* sums, const float* scales, int64_t rows) const;

  Isa isa_;
  DType dtype_;
  int64_t element_bytes_;
  ConvEpilogue epilogue_;
  bool has_residual_;
  bool is_direct_;

  int64_t width_;
  int64_t panel_words_;
  Dims sums_strides_;
  Dims output_strides_;
  Dims residual_strides_;
  std::vector<int64_t> sums_lines_;
  std::vector<int64_t> output_lines_;
};

}  // namespace stridewise

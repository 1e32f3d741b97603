// Tells which tiles of a Winograd convolution would be less accurate than plain sums must be.
//
// An output's rounding error comes from every input of its tile, but is judged against its own
// window: it must stay within 1e-4 of conv(|x|, |w|). So each input is weighted by how much its
// channel counts, and a tile is *refused* unless even its smallest window outweighs what spoils it.
//
// With 64 channels of about 1 under a 3x3 filter, a window weighs 576 and the peak is about 4. One
// input of -9999 makes the peak outweigh the windows, and a hole of zeros makes a window weigh 0.
//
// A verdict depends on the tile's own inputs alone, and so not on threads or on other images.

#pragma once

#include <cstdint>
#include <vector>

#include "kernels/winograd/magnitudes.h"
#include "ops/conv/tiling/blocks.h"
#include "ops/conv/winograd/scheme.h"
#include "ops/conv/winograd/weight_profile.h"

namespace stridewise {

/// A patch's scratch goes through `clear`, then `tally` until all its inputs have been seen, and
/// then `judge`. Its tallies lie as a patch does that is one vector wide.
class WinogradGuard {
 public:
  WinogradGuard(const ConvProblem& problem, const WinogradScheme& scheme,
                const WeightProfile& profile);

  /// Whether the scheme's windows are so small that, with half of their inputs zero, most tiles
  /// would be refused.
  static bool refuses_rectified(const ConvProblem& problem, const WinogradScheme& scheme);

  int64_t scratch_floats() const { return tally_floats_ + (shape_.outer_points + 3) * pitch_; }

  /// The pixels of one of the kernel's columns: the points of the outermost transformed axis,
  /// unless that is the last.
  int rows() const { return rows_; }

  void clear(int64_t positions, float* scratch) const;

  /// For `columns.vectors` of a group's depth from `first_depth` on. Fills in the weighting.
  void tally(kernels::PixelColumns columns, int64_t group, int64_t first_depth) const;

  /// Sets `refused` for each tile of a patch with these outputs. Returns whether any is accepted.
  bool judge(const Dims& outputs, int64_t steps, float* scratch, bool* refused) const;

 private:
  int64_t tally_lines() const { return shape_.outer_points + shape_.outer_points / rows_; }
  bool accepts(float least_window, float largest_total, float peak) const;

  WinogradScheme scheme_;
  WinogradShape shape_;
  const kernels::MagnitudeKernels& kernels_;

  int rows_ = 1;
  int64_t tally_floats_;
  int64_t pitch_;
  Dims total_strides_;
  std::vector<int64_t> taps_;

  // `[group][depth]`, in whole vectors.
  std::vector<float> typical_;
  std::vector<float> leverage_;

  float fewest_terms_;
  float least_spread_;
  float lowest_peak_;
  float highest_peak_;
};

}  // namespace stridewise

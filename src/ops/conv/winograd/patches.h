// Takes a Winograd convolution's input to the points, and its sums from there to the output.
//
// Both go one *patch* at a time: some steps of one row of tiles, few enough that they stay in the
// first-level cache from one axis to the next. There a patch is
// `[outer points...][position][lane]`.

#pragma once

#include <cstdint>

#include "kernels/winograd/float.h"
#include "ops/conv/tiling/store.h"
#include "ops/conv/winograd/guard.h"
#include "ops/conv/winograd/scheme.h"

namespace stridewise {

/// The steps that are multiplied together, and where their values at the points lie.
struct TileBlock {
  int64_t first_step;
  int64_t steps;
  float* data;
  int64_t point_stride;
};

class WinogradPatches {
 public:
  WinogradPatches(const ConvProblem& problem, const WinogradScheme& scheme,
                  const WeightProfile& profile);

  int64_t scratch_floats() const { return 2 * patch_floats_ + guard_.scratch_floats(); }

  /// Fills `block` as `kernels::PointProducts` takes its inputs, and sets `refused` for each of its
  /// tiles. Returns whether the guard accepts any.
  bool transform_input(const std::byte* x, int64_t group, const TileBlock& block, bool* refused,
                       float* scratch) const;

  /// From the sums of one panel.
  void transform_output(const TileBlock& block, int64_t first_filter, int64_t filters,
                        const float* bias, const ConvOperands& operands, float* scratch) const;

 private:
  struct Patch {
    Block outputs;
    int64_t steps;
    int64_t first_tile;  // In its block.
  };

  template <class Visit>
  void for_each_patch(const TileBlock& block, const Visit& visit) const;

  Dims patch_strides(int64_t positions, int64_t width) const;

  bool is_whole(const Patch& patch) const;
  bool can_transform_on_the_way(const std::byte* x, const Patch& patch) const;

  // Calls `take(box, source, offset)` for the patch's inputs in a range of depth, and
  // `fill(box, offset)` for its borders. Offsets count bytes into a patch with these strides.
  template <class Take, class Fill>
  void for_each_input_box(const std::byte* x, const Patch& patch, int64_t first_depth,
                          int64_t end_depth, const Dims& strides, const Take& take,
                          const Fill& fill) const;

  // If `transforms`, the outermost transform takes the place of the copy.
  void gather(const std::byte* x, const Patch& patch, int64_t first_depth, int64_t end_depth,
              const Dims& strides, bool transforms, std::byte* destination) const;
  void transform_box(const kernels::Box& box, const std::byte* source,
                     std::byte* destination) const;

  // Two ways to the same tallies.
  void tally_in_place(const std::byte* x, const Patch& patch, int64_t group, float* tallies) const;
  void tally_box(const kernels::Box& box, const std::byte* source, int64_t group,
                 float* tallies) const;
  void tally_gathered(const float* gathered, int64_t pixels, int64_t width, int64_t group,
                      int64_t first_depth, float* tallies) const;

  ConvProblem problem_;
  WinogradScheme scheme_;
  WinogradShape shape_;
  const kernels::WinogradKernels& kernels_;
  OutputStore store_;
  WinogradGuard guard_;

  int last_;
  int outermost_transformed_ = 0;
  int64_t element_bytes_;
  uint64_t fill_;
  int64_t patch_floats_;
};

}  // namespace stridewise

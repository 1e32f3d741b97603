// Cuts a weight gradient into Winograd tiles, and takes them to the points and back.
//
// Along an axis, r taps of `dw` are the outputs of filtering `x` with m neighbouring values of
// `dy`. That is the forward pass's minimal filtering with `dy` as the filter, so the same three
// transforms serve. The products of all the tiles are added at the points, and only their total is
// transformed back. With r = 3 and m = 4 on two axes, 36 products stand for 144.
//
// Under a dilation of d, every dth output belongs to one *sequence*, which is tiled by itself.

#pragma once

#include <cstdint>

#include "kernels/gradient/gradient.h"
#include "ops/conv/backward/problem.h"
#include "ops/conv/tiling/blocks.h"
#include "runtime/function_ref.h"

namespace stridewise {

/// A *patch* is a few neighbouring tiles, which are gathered and transformed together.
struct GradientScheme {
  /// `tile_outputs` is 1 on the axes that have one tap.
  GradientScheme(const GradientProblem& problem, const Dims& tile_outputs);

  struct Patch {
    Block outputs;  ///< Always of a whole patch. Past the end, `dy` is taken to be zero.
    Dims tiles;     ///< Those that have outputs.
  };

  int64_t patches() const {
    return element_count(sequences) * BlockGrid(tiles, patch_tiles).size();
  }
  Patch patch(int64_t index) const;
  Dims patch_outputs() const;

  /// A tensor's problem, with the padding that whole patches reach.
  ConvProblem padded(ConvProblem problem) const;

  /// How many times more a gradient errs than a plain sum does.
  double amplification() const;

  /// The most by which the sum at a point is multiplied on its way to a tap.
  double leverage(const Dims& point) const;

  // For each pixel axis.
  Dims outputs;
  Dims taps;
  Dims points;
  Dims spacing;
  Dims sequences;
  Dims tiles;  ///< In a sequence.
  Dims patch_tiles;
};

/// Visits each scheme that keeps within the bound on rounding errors.
void for_each_gradient_scheme(const GradientProblem& problem,
                              FunctionRef<void(const GradientScheme&)> visit);

/// Takes a gathered patch of one of the two tensors to the points.
class PatchTransform {
 public:
  enum class Tensor : uint8_t { x, dy };

  PatchTransform(const GradientScheme& scheme, Tensor tensor, Isa isa);

  int64_t gathered_pixels() const { return element_count(positions_); }

  /// For each of `run`'s two buffers, in pixels.
  int64_t staged_pixels() const { return staged_pixels_; }

  /// Writes `[point][tile][pitch]`. Overwrites the patch, which has the same room as `spare`.
  void run(const kernels::PixelRows& patch, float* spare, const Dims& tiles, float* destination,
           int64_t point_stride) const;

 private:
  GradientScheme scheme_;
  Tensor tensor_;
  Isa isa_;
  Dims positions_;
  int64_t staged_pixels_;
};

/// Takes `[point][floats]` back to the taps, in place. Each tap is left at the point of its number.
void transform_to_taps(const GradientScheme& scheme, float* sums, int64_t point_stride,
                       int64_t floats, Isa isa);

}  // namespace stridewise

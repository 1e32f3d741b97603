// How Winograd convolution cuts up one axis.
//
// A *tile* is a few outputs of one interleaved sequence, and a *segment* is a few taps of one. A
// tile's outputs are sums over the segments, just as they are over the channels, and both count as
// depth. That gives minimal filtering the stride and dilation of 1 that it needs.

#pragma once

#include <cstdint>

#include "ops/conv/problem.h"
#include "ops/conv/tiling/interleaving.h"

namespace stridewise {

struct WinogradAxis {
  /// No transform: a tile is one output, and a segment is one tap.
  static WinogradAxis plain(const PixelAxis& source) {
    return {.tiles = {source.outputs}, .segments = {source.axis.kernel}};
  }

  int points() const { return static_cast<int>(tiles.length + segments.length - 1); }
  bool has_window() const { return segments.count > 1; }
  bool is_transformed() const { return points() > 1; }

  int packed_points() const { return keeps_taps ? static_cast<int>(segments.length) : points(); }

  /// A *step* holds one tile of each interleaved sequence, and so a stretch of adjacent outputs.
  int64_t step_outputs() const { return tiles.length * tiles.spacing; }
  int64_t steps() const { return (tiles.count - 1) / step_outputs() + 1; }

  /// The inputs that this many steps read through one segment.
  int64_t inputs_of(int64_t steps) const {
    return steps * step_outputs() + (segments.length - 1) * tiles.spacing;
  }

  Interleaving tiles;
  Interleaving segments;

  /// Whether the packed weights stay taps along this axis, and go to its points as they are used.
  /// That takes more arithmetic and far fewer bytes. Only the outermost window may.
  bool keeps_taps = false;
};

/// One entry per pixel axis, and at least one of them transformed.
using WinogradScheme = PerAxis<WinogradAxis>;

}  // namespace stridewise

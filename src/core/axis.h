// Padding as an addressing rule. `Axis` owns every formula for output sizes and for which input
// element an output reads, so that padding, convolution and their references cannot disagree.
//
// Three kinds of number run along an axis: an *index* into the input, a *position* in the padded
// input, and an *output*, which is one placement of the window.

#pragma once

#include <cstdint>
#include <optional>

#include "stridewise/padding.h"

namespace stridewise {

/// Evenly spaced positions that all hold the fill, or that read evenly spaced input elements.
struct Run {
  int64_t count = 0;
  bool is_fill = false;
  int64_t index = 0;  ///< The input index that the first position reads.
  int64_t step = 0;   ///< How far that moves per position: backwards in a mirror, 0 at an edge.
};

struct Axis {
  int64_t size = 1;
  Padding padding = 0;
  PadMode mode = PadMode::constant;

  // The window. Plain padding leaves it at one tap.
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;

  /// Throws, naming axis `number`, if the padding is impossible or a size overflows. The other
  /// members assume that this has passed, and that the window's numbers are positive.
  void validate(int number) const;

  int64_t padded_size() const;

  /// The distance that the window covers, from its first tap to its last.
  int64_t span() const { return dilation * (kernel - 1) + 1; }

  /// Zero if the window does not fit.
  int64_t output_size() const;

  /// Also counts a last window that overhangs the padding, unless it would start past the data.
  int64_t output_size_rounded_up() const;

  int64_t position(int64_t output, int64_t tap) const { return output * stride + tap * dilation; }

  /// The input index that a position reads, or nothing if it holds the fill.
  std::optional<int64_t> index(int64_t position) const;

  /// The run among `count` positions, `spacing` apart, that starts at `position`. It ends, at the
  /// latest, where the data or a copy of it does.
  Run run(int64_t position, int64_t count, int64_t spacing = 1) const;

  /// How many of an output's taps lie within the padded input: all, unless the window overhangs.
  int64_t taps_that_fit(int64_t output) const;

  /// The taps of an output that miss the fill, in constant mode. There may be none.
  Run data_in_window(int64_t output) const;

  /// The padding that `rule` gives this size and window.
  Padding automatic_padding(AutoPad rule) const;

  /// Drops the elements that negative pads remove, leaving the same padded axis with no negative
  /// pad. Returns the old index of the first element kept.
  int64_t crop();

  bool is_padded() const { return padding != Padding{}; }
};

}  // namespace stridewise

// How large weights and inputs are, which tells whether a transform's rounding can be trusted.
// Strides count floats.

#pragma once

#include <cstdint>
#include <span>

#include "kernels/copy/box.h"
#include "kernels/dispatch.h"

namespace stridewise::kernels {

/// Pixels whose channels lie side by side, as columns of `rows` pixels each.
///
/// The *tallies* are vectors, whose lanes are only added up once all channels have been seen. Each
/// pixel has one for its total of `|x| * typical`, and each column has one for its peak of
/// `|x| * leverage`, which lies where a further row's would.
struct PixelColumns {
  static constexpr int most_rows = 10;

  const float* pixels;
  int64_t row_stride;
  float* tallies;
  int64_t tally_row_stride;
  int rows;
  Loop columns[2];  ///< From pixels to tallies.

  int64_t vectors;  ///< Of channels.
  const float* typical = nullptr;
  const float* leverage = nullptr;
};

/// Sums up a patch's tallies for each position along its last axis.
struct PatchSummary {
  /// `[line][position][lane]`: `pixel_lines` of totals, and then the peaks. As many vectors as a
  /// vector has lanes may be read past the end.
  const float* tallies;
  int64_t pixel_lines;
  int64_t peak_lines;
  int64_t positions;

  /// Scratch for the pixels' totals, as lines that start `pitch` apart. Whole vectors are read from
  /// them, and written to the three results.
  float* totals;
  int64_t pitch;

  std::span<const int64_t> taps;  ///< Offsets among the totals.
  Loop windows[2];                ///< The outputs of a tile that share a position.

  float* least_window;  ///< The smallest sum of totals under the taps.
  float* largest_total;
  float* peak;  ///< Infinity also stands for NaN.
};

struct MagnitudeKernels {
  template <Isa>
  static const MagnitudeKernels& compiled_for();

  void (*tally)(const PixelColumns& columns);
  void (*summarize)(const PatchSummary& summary);

  /// The sum of `|w|`.
  float (*total)(const float* w, int64_t count);

  /// Adds each `|w|` to `sums`, and raises `peaks` to `|w| * scale`.
  void (*accumulate)(const float* w, int64_t count, float scale, float* sums, float* peaks);

  /// For how many `|w| * scale` is under `floors`.
  int64_t (*count_under)(const float* w, int64_t count, float scale, const float* floors);
};

}  // namespace stridewise::kernels

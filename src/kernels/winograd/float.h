// The stages of Winograd convolution: transforms along one axis, and the products between them.
//
// A vector's lanes are channels or filters, so a transform never shuffles. Strides count floats.

#pragma once

#include <cstdint>

#include "kernels/copy/box.h"
#include "kernels/dispatch.h"
#include "kernels/epilogue.h"

namespace stridewise::kernels {

/// Reads a line of vectors and writes another, at each step of a nest of loops. The two lines may
/// be the same.
struct LineSweep {
  static constexpr int most_loops = 4;

  /// Adds a loop outside the others.
  LineSweep& over(int64_t count, int64_t from, int64_t to) {
    if (count != 1) {
      loops[rank++] = {count, from, to};
    }
    return *this;
  }

  const float* source;
  int64_t source_stride;
  float* destination;
  int64_t destination_stride;

  Loop loops[most_loops] = {{1, 0, 0}, {1, 0, 0}, {1, 0, 0}, {1, 0, 0}};
  int rank = 0;
};

/// The last transform of some outputs completes them.
struct OutputFinish {
  const float* bias;
  int64_t vectors;  ///< How many lie side by side at each step of the sweep.
  Epilogue epilogue;
};

/// A stretch of one point's depth. It starts on a whole vector, and is at most `longest_sum` long.
struct DepthRun {
  int32_t point;
  int32_t first;
  int32_t count;
};

/// At each point, the product of a matrix of tiles by depth and one of depth by filters.
struct PointProducts {
  int64_t points;
  int64_t tiles;
  int64_t depth;
  int64_t filters;  ///< Padded to whole vectors in the weights and the sums.

  const float* inputs;  ///< `[point][depth / lanes][tile][lane]`
  int64_t input_point_stride;
  const float* weights;  ///< `[run][depth][filter]`, or for kept taps `[point][depth][filter]`
  float* sums;           ///< `[point][tile][filter]`
  int64_t sum_point_stride;

  /// If not zero, the outermost axis has this many points, and in their place the weights have its
  /// `kept_taps` taps.
  int evaluated_points;

  /// Otherwise, all of the depth whose weights are not zero. Each point's first run starts at 0.
  const DepthRun* runs;
  int64_t run_count;
};

struct WinogradKernels {
  template <Isa>
  static const WinogradKernels& compiled_for();

  /// The widest panel of filters, in vectors.
  static constexpr int filter_vectors = 2;

  /// The transforms amplify the rounding errors of long sums, so sums are cut to this length.
  static constexpr int64_t longest_sum = 128;

  /// `multiply` can take this many taps to an axis's points itself. Its sums are then shorter, so
  /// that the taps stay in the first-level cache.
  static constexpr int kept_taps = 3;
  static constexpr int64_t longest_sum_of_kept_taps = 64;

  int64_t lanes;
  int64_t register_tiles;  ///< How many tiles `multiply` takes at a time.

  // One point stands for no transform at all.

  void (*transform_input)(int points, const LineSweep& sweep);

  /// A line of `taps` weights, which zeros would extend to `full_taps`.
  void (*transform_weights)(int points, int taps, int full_taps, const LineSweep& sweep);

  /// Stores the first `kept` of a tile's `outputs`.
  void (*transform_output)(int points, int outputs, int kept, const LineSweep& sweep);

  /// The same, and then the finish.
  void (*finish_output)(int points, int outputs, int kept, const LineSweep& sweep,
                        const OutputFinish& finish);

  void (*multiply)(const PointProducts& products);
};

}  // namespace stridewise::kernels

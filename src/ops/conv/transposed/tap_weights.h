// A transposed convolution's weights as those of a pointwise layer, which gives for each input
// pixel what it adds to every output in its window.

#pragma once

#include <optional>

#include "ops/conv/weights.h"
#include "stridewise/copy.h"

namespace stridewise {

/// `[filters * taps, channels, 1...]`
struct TapWeights {
  struct Format {
    bool has_taps_first;  ///< Otherwise the taps of a filter are neighbours.
    bool has_bias;

    bool operator==(const Format&) const = default;
  };

  TapWeights(const ConvWeights& whole, Format format)
      : pointwise(filters_of(whole.w(), format), bias_of(whole, format), {}, whole.use()) {}

  static WeightTensor filters_of(const WeightTensor& w, Format format) {
    const Dims split = {w.shape()[0], w.shape()[1], w.size() / (w.shape()[0] * w.shape()[1])};
    Dims shape = Dims::repeated(w.rank(), 1);
    shape[0] = split[0] * split[2];
    shape[1] = split[1];
    return w.reordered(split, format.has_taps_first ? Dims{2, 0, 1} : Dims{0, 2, 1}, shape);
  }

  static std::optional<View> bias_of(const ConvWeights& whole, Format format) {
    if (!whole.bias() || !format.has_bias) {
      return std::nullopt;
    }
    const Dims& shape = whole.w().shape();
    const View all =
        whole.bias()->broadcast_to({whole.w().size() / (shape[0] * shape[1]), shape[0]});
    return copy(format.has_taps_first ? all : all.permute({1, 0})).reshape(-1);
  }

  ConvWeights pointwise;
};

/// Each task runs that layer on some pixels. Threads share the tasks if there are enough, and
/// otherwise each task's products.
inline bool shares_tasks(int64_t count) {
  return count >= 4;
}

}  // namespace stridewise

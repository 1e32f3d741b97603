// Reads an image at points that lie anywhere.
//
// A block of points first becomes a table of *taps*, each an offset and a weight, one axis at a
// time. The point (y, x) = (1.25, 2.5) of rows that are 10 apart goes like this:
//
//   at first      0: 1
//   after y      10: 0.75                 20: 0.25
//   after x      12: 0.375  13: 0.375     22: 0.125  23: 0.125
//
// The table then serves every channel. A tap of weight 0 is not read, and those outside have that.

#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

inline constexpr int64_t sample_block = 128;

/// Enough for cubic interpolation on three axes.
inline constexpr int64_t max_sample_taps = 64;

/// Each value is the number of taps on an axis.
enum class SampleMode : uint8_t { nearest = 1, linear = 2, cubic = 4 };

enum class Outside : uint8_t { zeros, border, reflection };

struct SampledAxis {
  int64_t size;  ///< Not 0.
  int64_t stride;
  SampleMode mode = SampleMode::linear;
  Outside outside = Outside::zeros;

  /// Whether the mirrors pass through the first and last pixels, or along their outer edges.
  bool aligns_corners = false;
};

template <class T>
struct SampleTaps {
  using Offset = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

  int64_t points;
  int64_t count;
  alignas(64) Offset offsets[max_sample_taps][sample_block];
  alignas(64) T weights[max_sample_taps][sample_block];
};

template <class T>
struct WeightedRow {
  const T* row;
  T weight;
};

template <class T>
struct Sampler {
  /// `coordinates` count pixels, and there is room for a whole block of them.
  void (*add_axis)(const SampledAxis& axis, const T* coordinates, SampleTaps<T>& taps);

  /// Writes a row of points for one channel.
  void (*sample_plane)(const SampleTaps<T>& taps, const T* plane, T* out);

  /// For adjacent channels. Those of each point go to a row of their own, `stride` apart.
  void (*sample_pixels)(const SampleTaps<T>& taps, const T* image, int64_t channels, T* out,
                        int64_t stride);

  /// Adds rows to `sums`.
  void (*add_rows)(const WeightedRow<T>* rows, int64_t count, int64_t length, T* sums);
};

struct SampleKernels {
  template <Isa>
  static const SampleKernels& compiled_for();

  const Sampler<float>& of(float /*type*/) const { return float32; }
  const Sampler<double>& of(double /*type*/) const { return float64; }

  Sampler<float> float32;
  Sampler<double> float64;
};

}  // namespace stridewise::kernels

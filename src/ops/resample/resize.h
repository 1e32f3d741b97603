// Resizing as ONNX defines it, as a separable filter.

#pragma once

#include <cstdint>
#include <vector>

#include "ops/resample/filter.h"
#include "ops/tensor_spec.h"

namespace stridewise {

enum class Interpolation : uint8_t { nearest, linear, cubic };

/// Where an output element lies on the input's axis.
enum class Coordinates : uint8_t {
  half_pixel,            ///< Elements are cells, and the first ones start together.
  half_pixel_symmetric,  ///< The same, with the two axes' middles together.
  pytorch_half_pixel,    ///< As `half_pixel`, but a lone output lies on the first input.
  output_centers,        ///< As `half_pixel`, but half an input element further on.
  align_corners,         ///< The first elements coincide, and so do the last.
  asymmetric,            ///< The first elements coincide.
  crop,                  ///< The first and last outputs lie on the ends of `region`.
};

/// Which element is nearest to a coordinate.
enum class NearestRule : uint8_t { half_down, half_up, floor, ceil };

/// Whether `sizes` are met exactly, or only bound a result with the input's proportions.
enum class AspectRatio : uint8_t { stretch, not_larger, not_smaller };

struct ResizeOptions {
  /// The axes that the lists below refer to; by default, all.
  Dims axes{};

  /// Exactly one of these two is given.
  std::vector<double> scales{};
  Dims sizes{};
  AspectRatio aspect_ratio = AspectRatio::stretch;

  Interpolation interpolation = Interpolation::nearest;
  Coordinates coordinates = Coordinates::half_pixel;
  NearestRule nearest = NearestRule::half_down;
  double cubic_coefficient = -0.75;

  /// Widens the filter when shrinking, so that every input element has a say.
  bool antialias = false;

  /// Drops taps beyond the input's ends, which otherwise read the end element.
  bool exclude_outside = false;

  /// For cropping: every start and then every end, from 0 to 1, and what lies outside the input.
  std::vector<double> region{};
  double outside_value = 0;
};

class Resizing {
 public:
  Resizing(const TensorSpec& x, const ResizeOptions& options);

  Dims output_shape() const;

  /// For an output that is not empty.
  SeparableFilter filter() const;

 private:
  struct ResizedAxis {
    int64_t size = 0;
    int64_t outputs = 0;
    double scale = 1;
    double region_start = 0;
    double region_end = 1;
  };

  void apply_scales(const Dims& named);
  void apply_sizes(const Dims& named);
  void apply_region(const Dims& named);

  double coordinate(const ResizedAxis& axis, int64_t output) const;
  bool is_outside(const ResizedAxis& axis, double place) const;
  double squeeze(const ResizedAxis& axis) const;
  double radius(const ResizedAxis& axis) const;
  int64_t width(const ResizedAxis& axis) const;
  AxisFilter nearest_filter(const ResizedAxis& axis) const;
  AxisFilter weighted_filter(const ResizedAxis& axis) const;

  ResizeOptions options_;
  DType dtype_;
  std::vector<ResizedAxis> axes_;
};

}  // namespace stridewise

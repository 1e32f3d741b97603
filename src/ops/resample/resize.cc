#include "ops/resample/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "ops/shape/rules.h"

namespace stridewise {
namespace {

void check_type(DType dtype, Interpolation interpolation) {
  const bool only_copies =
      dtype == DType::boolean || (is_floating_point(dtype) && element_bits(dtype) == 8);
  if (is_packed(dtype) || (only_copies && interpolation != Interpolation::nearest)) {
    fail("x of type ", dtype, " cannot be resized", is_packed(dtype) ? "" : ", except by nearest");
  }
}

void check_length(int64_t length, int64_t expected, std::string_view name) {
  if (length != expected) {
    fail(name, " must have ", expected, " entries, got ", length);
  }
}

int64_t whole_size(double size) {
  if (size >= 0x1p63) {
    fail("the output is too large: a size overflows 64 bits");
  }
  return static_cast<int64_t>(size);
}

// A scale is a float32, and only stands for a number such as 1/3 or 1.1. So a place that is within
// that rounding of a whole or a half is taken to be on it: 1 / 0.33333334 is pixel 3, and not 2.
double snapped(double place) {
  const double half = std::round(2 * place) / 2;
  return std::abs(place - half) <= place * 0x1p-23 ? half : place;
}

double nearest_place(double place, NearestRule rule) {
  switch (rule) {
    case NearestRule::half_down:
      return std::ceil(place - 0.5);
    case NearestRule::half_up:
      return std::floor(place + 0.5);
    case NearestRule::floor:
      return std::floor(place);
    case NearestRule::ceil:
      break;
  }
  return std::ceil(place);
}

// For a distance within the filter's radius. The cubic is Keys's, with coefficient `a`.
double filter_weight(const ResizeOptions& options, double distance) {
  if (options.interpolation == Interpolation::linear) {
    return 1 - distance;
  }
  const double a = options.cubic_coefficient;
  return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                       : a * (distance - 1) * (distance - 2) * (distance - 2);
}

}  // namespace

Resizing::Resizing(const TensorSpec& x, const ResizeOptions& options)
    : options_(options), dtype_(x.dtype) {
  check_type(x.dtype, options.interpolation);
  if (options.scales.empty() == options.sizes.empty()) {
    fail("exactly one of scales and sizes must be given");
  }
  for (const int64_t size : x.shape) {
    axes_.push_back({.size = size, .outputs = size});
  }

  const Dims named =
      options.axes.empty() ? all_axes(x.rank()) : distinct_axes(options.axes, x.rank());
  if (options.sizes.empty()) {
    apply_scales(named);
  } else {
    apply_sizes(named);
  }
  if (options.coordinates == Coordinates::crop && !options.region.empty()) {
    apply_region(named);
  }
  with_context("output", [&] { element_count(output_shape()); });
}

void Resizing::apply_scales(const Dims& named) {
  check_length(std::ssize(options_.scales), named.size(), "scales");
  for (int entry = 0; entry < named.size(); ++entry) {
    ResizedAxis& axis = axes_[named[entry]];
    axis.scale = options_.scales[entry];
    if (!std::isfinite(axis.scale) || axis.scale <= 0) {
      fail("scales must be positive and finite, got ", Scalar(axis.scale));
    }

    // A model's 1.3 is a float32 just below 1.3. Rounding the product likewise makes 13 of 10, as
    // exporters and ONNX Runtime expect. From 2^24 on, it would lose whole elements.
    const double scaled = axis.scale * static_cast<double>(axis.size);
    axis.outputs = whole_size(scaled < 0x1p24 ? static_cast<float>(scaled) : scaled);
  }
}

void Resizing::apply_sizes(const Dims& named) {
  check_length(options_.sizes.size(), named.size(), "sizes");
  std::vector<double> scales;
  for (int entry = 0; entry < named.size(); ++entry) {
    ResizedAxis& axis = axes_[named[entry]];
    axis.outputs = options_.sizes[entry];
    if (axis.outputs < 0 || (axis.size == 0 && axis.outputs > 0)) {
      fail("axis ", named[entry], " of size ", axis.size, " cannot be resized to ", axis.outputs);
    }
    if (axis.size > 0) {
      axis.scale = static_cast<double>(axis.outputs) / static_cast<double>(axis.size);
      scales.push_back(axis.scale);
    }
  }
  if (options_.aspect_ratio == AspectRatio::stretch || scales.empty()) {
    return;
  }

  const auto [least, most] = std::minmax_element(scales.begin(), scales.end());
  for (const int64_t number : named) {
    ResizedAxis& axis = axes_[number];
    axis.scale = options_.aspect_ratio == AspectRatio::not_larger ? *least : *most;
    axis.outputs = whole_size(std::round(axis.scale * static_cast<double>(axis.size)));
  }
}

void Resizing::apply_region(const Dims& named) {
  check_length(std::ssize(options_.region), int64_t{2} * named.size(), "roi");
  for (int entry = 0; entry < named.size(); ++entry) {
    ResizedAxis& axis = axes_[named[entry]];
    axis.region_start = options_.region[entry];
    axis.region_end = options_.region[named.size() + entry];
    if (!std::isfinite(axis.region_end - axis.region_start)) {
      fail("roi must be finite, got ", Scalar(axis.region_start), " to ", Scalar(axis.region_end));
    }
  }
}

Dims Resizing::output_shape() const {
  Dims shape;
  for (const ResizedAxis& axis : axes_) {
    shape.push_back(axis.outputs);
  }
  return shape;
}

double Resizing::coordinate(const ResizedAxis& axis, int64_t output) const {
  const auto size = static_cast<double>(axis.size);
  const auto outputs = static_cast<double>(axis.outputs);
  const auto index = static_cast<double>(output);
  const bool alone = axis.outputs == 1;

  // Dividing last keeps exact the ties and whole numbers on which the nearest element turns.
  const bool is_ratio = axis.scale == outputs / size;
  const auto unscaled = [&](double length) {
    const double place = is_ratio ? length * size / outputs : length / axis.scale;
    return is_ratio || options_.interpolation != Interpolation::nearest ? place : snapped(place);
  };

  switch (options_.coordinates) {
    case Coordinates::half_pixel:
      return unscaled(index + 0.5) - 0.5;
    case Coordinates::half_pixel_symmetric:
      return (size - unscaled(outputs)) / 2 + unscaled(index + 0.5) - 0.5;
    case Coordinates::pytorch_half_pixel:
      return alone ? 0 : unscaled(index + 0.5) - 0.5;
    case Coordinates::output_centers:
      return unscaled(index + 0.5);
    case Coordinates::align_corners:
      return alone ? 0 : index * (size - 1) / (outputs - 1);
    case Coordinates::asymmetric:
      return unscaled(index);
    case Coordinates::crop:
      break;
  }
  const double length = (axis.region_end - axis.region_start) * (size - 1);
  return axis.region_start * (size - 1) + (alone ? length / 2 : index * length / (outputs - 1));
}

bool Resizing::is_outside(const ResizedAxis& axis, double place) const {
  const bool inside = place >= 0 && place <= static_cast<double>(axis.size - 1);
  return options_.coordinates == Coordinates::crop && !inside;
}

AxisFilter Resizing::nearest_filter(const ResizedAxis& axis) const {
  AxisFilter filter;
  filter.taps.resize(axis.outputs);
  for (int64_t output = 0; output < axis.outputs; ++output) {
    if (const double place = coordinate(axis, output); !is_outside(axis, place)) {
      const auto index = static_cast<int64_t>(nearest_place(place, options_.nearest));
      filter.taps[output] = {std::clamp<int64_t>(index, 0, axis.size - 1), 1};
    }
  }
  return filter;
}

double Resizing::squeeze(const ResizedAxis& axis) const {
  return options_.antialias ? std::min(axis.scale, 1.0) : 1;
}

double Resizing::radius(const ResizedAxis& axis) const {
  return (options_.interpolation == Interpolation::cubic ? 2 : 1) / squeeze(axis);
}

int64_t Resizing::width(const ResizedAxis& axis) const {
  return whole_size(std::ceil(2 * radius(axis)));
}

AxisFilter Resizing::weighted_filter(const ResizedAxis& axis) const {
  const double reach = radius(axis);
  const int64_t most_taps = width(axis);

  AxisFilter filter;
  filter.taps.resize(axis.outputs);
  filter.weight_stride = axis.outputs;
  filter.weights.resize(most_taps * axis.outputs);

  const auto clamped = [&](int64_t index) { return std::clamp<int64_t>(index, 0, axis.size - 1); };
  std::vector<double> weights;
  for (int64_t output = 0; output < axis.outputs; ++output) {
    const double place = coordinate(axis, output);
    if (is_outside(axis, place)) {
      continue;
    }

    // A tap beyond either end adds its weight to the end element's.
    const int64_t start = static_cast<int64_t>(std::floor(place - reach)) + 1;
    weights.assign(most_taps, 0);
    for (int64_t index = start; index < start + most_taps; ++index) {
      const double distance = std::abs(static_cast<double>(index) - place);
      if (distance < reach && (index == clamped(index) || !options_.exclude_outside)) {
        weights[clamped(index) - clamped(start)] +=
            filter_weight(options_, distance * squeeze(axis));
      }
    }

    // Weightless ends go, so that an output that lies on an input ignores an infinity beside it.
    const auto has_weight = [](double weight) { return weight != 0; };
    const auto first = std::find_if(weights.begin(), weights.end(), has_weight);
    const int64_t count = std::find_if(weights.rbegin(), weights.rend(), has_weight).base() - first;
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (int64_t tap = 0; tap < count; ++tap) {
      filter.weights[tap * axis.outputs + output] = first[tap] / total;
    }
    if (count > 0) {
      filter.taps[output] = {clamped(start) + (first - weights.begin()), count};
    }
  }
  return filter;
}

SeparableFilter Resizing::filter() const {
  const bool is_nearest = options_.interpolation == Interpolation::nearest;
  SeparableFilter filter = {.combine = is_nearest ? Combine::copy : Combine::sum,
                            .axes = {},
                            .fill = options_.outside_value};

  // PyTorch and ONNX Runtime both copy an image that keeps its size, whatever the scales.
  const bool copies =
      is_nearest && options_.coordinates != Coordinates::crop &&
      std::ranges::all_of(axes_, [](const ResizedAxis& axis) { return axis.outputs == axis.size; });
  const auto is_kept = [&](const ResizedAxis& axis) {
    return copies || (axis.scale == 1 && axis.region_start == 0 && axis.region_end == 1);
  };

  int64_t longest = 0;
  for (const ResizedAxis& axis : axes_) {
    if (!is_kept(axis)) {
      const Wide weights = Wide{is_nearest ? 1 : width(axis)} * axis.outputs;
      longest = std::max({longest, axis.size, narrow(weights).value_or(INT64_MAX)});
    }
  }
  check_table_size(longest, output_shape(), dtype_);

  for (const ResizedAxis& axis : axes_) {
    filter.axes.push_back(is_kept(axis) ? AxisFilter()
                          : is_nearest  ? nearest_filter(axis)
                                        : weighted_filter(axis));
  }
  return filter;
}

}  // namespace stridewise

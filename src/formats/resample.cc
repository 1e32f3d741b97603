// stb has a resizer, but the one in Debian 12 and the one in newer releases share no interface.

#include "formats/resample.h"

#include <algorithm>
#include <cmath>

#include "formats/convert.h"
#include "stridewise/copy.h"

namespace stridewise::formats {
namespace {

// Each row of the result is a weighted mean of the rows of `source`, which is row-major float32.
Tensor resample_rows(const Tensor& source, int64_t rows) {
  const int64_t source_rows = source.shape()[0];
  const int64_t width = source.shape()[1];
  const double scale = static_cast<double>(source_rows) / static_cast<double>(rows);
  const double radius = std::max(scale, 1.0);

  Tensor result = Tensor::full({rows, width}, 0);
  for (int64_t row = 0; row < rows; ++row) {
    const double centre = (static_cast<double>(row) + 0.5) * scale - 0.5;
    const auto first = std::max<int64_t>(std::llround(std::ceil(centre - radius)), 0);
    const auto last = std::min<int64_t>(std::llround(std::floor(centre + radius)), source_rows - 1);
    const auto weight_of = [&](int64_t tap) {
      return radius - std::abs(static_cast<double>(tap) - centre);
    };

    double total = 0;
    for (int64_t tap = first; tap <= last; ++tap) {
      total += weight_of(tap);
    }

    float* sums = static_cast<float*>(result.data()) + row * width;
    for (int64_t tap = first; tap <= last; ++tap) {
      const float* values = static_cast<const float*>(source.data()) + tap * width;
      const auto weight = static_cast<float>(weight_of(tap) / total);
      for (int64_t column = 0; column < width; ++column) {
        sums[column] += weight * values[column];
      }
    }
  }
  return result;
}

Tensor transposed(const Tensor& plane) {
  return copy(plane.permute({1, 0}));
}

}  // namespace

Tensor resample(const View& plane, int64_t height, int64_t width) {
  const Tensor with_height = resample_rows(convert(plane, DType::float32), height);
  return transposed(resample_rows(transposed(with_height), width));
}

}  // namespace stridewise::formats

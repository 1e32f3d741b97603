#include "ops/conv/integer_range.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "stridewise/copy.h"

namespace stridewise {
namespace {

bool holds_integers(const View& view) {
  using enum DType;
  constexpr std::array types = {boolean, int8, int16, int32, int64, uint8, uint16, uint32, uint64};
  return std::ranges::count(types, view.dtype()) > 0;
}

std::vector<double> values_of(const View& view) {
  return to_vector<double>(convert(view, DType::float64));
}

double largest_magnitude(const View& view) {
  // The type of a picture says enough, and spares a large copy.
  if (element_bits(view.dtype()) == 8) {
    return 255;
  }
  double largest = 0;
  for (const double value : values_of(view)) {
    largest = std::max(largest, std::abs(value));
  }
  return largest;
}

// The largest sum of a filter's magnitudes, if all are whole numbers. A bare kernel is one filter.
std::optional<double> whole_gain(const View& w) {
  const std::vector<double> weights = values_of(w);
  const size_t depth = w.rank() > 2 && w.size() > 0 ? w.size() / w.shape()[0] : weights.size();

  double largest = 0;
  double sum = 0;
  for (size_t index = 0; index < weights.size(); ++index) {
    if (!std::isfinite(weights[index]) || weights[index] != std::trunc(weights[index])) {
      return std::nullopt;
    }
    sum = (index % depth == 0 ? 0 : sum) + std::abs(weights[index]);
    largest = std::max(largest, sum);
  }
  return largest;
}

}  // namespace

double largest_conv_integer(const View& x, const View& w, const std::optional<View>& bias,
                            const Scalar& pad_value) {
  const auto if_integers = [](const View& view) {
    return holds_integers(view) ? largest_magnitude(view) : 0;
  };
  const double input = if_integers(x);
  const double addend = bias ? if_integers(*bias) : 0;

  double sum = 0;
  if (const auto gain = holds_integers(x) ? whole_gain(w) : std::nullopt) {
    const double fill = std::abs(pad_value.as<double>());
    sum = std::max(input, std::isfinite(fill) ? fill : 0) * *gain + addend;
  }
  return std::max({input, if_integers(w), addend, sum});
}

}  // namespace stridewise

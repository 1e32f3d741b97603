// The numbers in Winograd's minimal filtering along one axis.
//
// With n = m + r - 1 points, m outputs of an r-tap filter take n products in place of m * r:
//
//     output[o] = sum over points p of  p^o * input_at(p) * weight_at(p),
//     input_at(p) = sum over i of input[i] * (coefficient i of the polynomial N_p),
//     weight_at(p) = sum over t of weight[t] * p^t / N_p(p),
//
// where N_p has a root at every finite point but p. The point at infinity stands for the last tap
// and the last output.
//
// The points come in this order: pairs +p and -p, which share most of their arithmetic; zero, if n
// is even; infinity.

#pragma once

#include <algorithm>
#include <array>

namespace stridewise::kernels {

inline constexpr int fewest_points = 3;
inline constexpr int most_points = 10;

struct WinogradPoints {
  using Polynomial = std::array<double, most_points>;

  constexpr int pairs() const { return (count - 1) / 2; }
  constexpr bool has_zero() const { return count % 2 == 0; }

  /// The coefficients, lowest first, of the polynomial in x squared whose roots are all the pairs
  /// but `skipped`.
  constexpr Polynomial vanishing_on_pairs(int skipped = -1) const {
    Polynomial product = {1};
    for (int pair = 0; pair < pairs(); ++pair) {
      for (int power = pairs(); pair != skipped && power >= 0; --power) {
        product[power] =
            (power > 0 ? product[power - 1] : 0) - product[power] * positive[pair] * positive[pair];
      }
    }
    return product;
  }

  /// Zero for the point at infinity.
  constexpr double value(int point) const {
    return point >= 2 * pairs() ? 0 : positive[point / 2] * (point % 2 == 0 ? 1 : -1);
  }

  /// What tap `tap` of `taps` contributes to the weight at `point`.
  constexpr double weight_factor(int point, int tap, int taps) const {
    if (point == count - 1) {
      return tap == taps - 1 ? 1 : 0;
    }
    double factor = 1;
    for (int power = 0; power < tap; ++power) {
      factor *= value(point);
    }
    for (int other = 0; other < count - 1; ++other) {
      factor /= other == point ? 1 : value(point) - value(other);
    }
    return factor;
  }

  /// The square of how much more an output errs than a plain sum, if all the weight is on the worst
  /// of `taps`. Each point's sum errs in proportion to the size of its terms.
  constexpr double error_variance(int taps) const {
    const int outputs = count - taps + 1;
    std::array<double, most_points> by_tap = {};
    for (int point = 0; point < count; ++point) {
      Polynomial input = {1};
      for (int other = 0; other < count - 1; ++other) {
        for (int power = count - 1; other != point && power >= 0; --power) {
          input[power] = (power > 0 ? input[power - 1] : 0) - input[power] * value(other);
        }
      }

      double of_input = 0;
      for (const double factor : input) {
        of_input += factor * factor;
      }
      double of_outputs = 0;
      for (int output = 0; output < outputs; ++output) {
        of_outputs = of_outputs * value(point) * value(point) + 1;
      }
      for (int tap = 0; tap < taps; ++tap) {
        const double factor = weight_factor(point, tap, taps);
        by_tap[tap] += of_input * factor * factor * of_outputs / outputs;
      }
    }
    return *std::max_element(by_tap.begin(), by_tap.end());
  }

  int count;
  std::array<double, 4> positive;
};

/// Each set is the one that amplifies rounding errors least, among short binary fractions, whose
/// products are exact in float32.
constexpr WinogradPoints winograd_points(int count) {
  constexpr std::array<WinogradPoints, most_points - fewest_points + 1> sets = {{
      {3, {1}},
      {4, {1}},
      {5, {0.375, 1.25}},
      {6, {0.625, 1.5625}},
      {7, {0.25, 0.875, 1.75}},
      {8, {0.5, 1, 2}},
      {9, {0.25, 0.625, 1.125, 2.25}},
      {10, {0.375, 0.875, 1.25, 2.375}},
  }};
  return sets[count - fewest_points];
}

}  // namespace stridewise::kernels

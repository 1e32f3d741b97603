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

  /// For a finite point.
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

  int count;
  std::array<double, 4> positive;

  /// How much larger the outputs' rounding errors are than a plain sum's, in root mean square.
  double amplification;
};

/// Each set is the one with the least amplification among short binary fractions, whose products
/// are exact in float32.
constexpr WinogradPoints winograd_points(int count) {
  constexpr std::array<WinogradPoints, most_points - fewest_points + 1> sets = {{
      {3, {1}, 1.1},
      {4, {1}, 1.3},
      {5, {0.375, 1.25}, 1.7},
      {6, {0.625, 1.5625}, 2.2},
      {7, {0.25, 0.875, 1.75}, 3.1},
      {8, {0.5, 1, 2}, 4.5},
      {9, {0.25, 0.625, 1.125, 2.25}, 7},
      {10, {0.375, 0.875, 1.25, 2.375}, 11},
  }};
  return sets[count - fewest_points];
}

}  // namespace stridewise::kernels

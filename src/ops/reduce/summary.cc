#include "ops/reduce/summary.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "stridewise/copy.h"

namespace stridewise {

Summary::Summary(const View& x) {
  const Tensor converted = convert(x, DType::float64);
  const std::span values(static_cast<const double*>(converted.data()), converted.size());
  nans = std::ranges::count_if(values, [](double value) { return std::isnan(value); });
  lowest = std::ranges::min(values);
  mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  highest = std::ranges::max(values);
}

std::vector<int64_t> best_first(std::span<const double> scores) {
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int64_t left, int64_t right) {
    return scores[left] > scores[right] || (std::isnan(scores[right]) && !std::isnan(scores[left]));
  });
  return order;
}

void to_probabilities(std::span<double> scores) {
  const double highest = std::ranges::max(scores);
  double sum = 0;
  for (double& score : scores) {
    score = std::exp(score - highest);
    sum += score;
  }
  for (double& score : scores) {
    score /= sum;
  }
}

}  // namespace stridewise

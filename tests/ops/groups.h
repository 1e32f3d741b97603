// Plain statistics of the groups into which a reduction sorts a tensor.

#pragma once

#include <numeric>

#include "ops/elementwise/formulas.h"

namespace stridewise::testing {

using Numbers = std::vector<double>;

// The elements of a tensor, sorted into groups by a key that their index gives.
class Groups {
 public:
  Groups(const View& x, std::function<Dims(Dims)> key)
      : key_(std::move(key)),
        shape_(x.shape()),
        strides_(dense_strides(shape_)),
        groups_(x.size()) {
    for_each_index(shape_, [&](const Dims& at) { groups_[place(at)].push_back(number_at(x, at)); });
  }

  // Groups of elements that differ only along these axes.
  Groups(const View& x, const graph::Integers& axes)
      : Groups(x, [axes](Dims at) {
          for (const int64_t axis : axes) {
            at[axis] = 0;
          }
          return at;
        }) {}

  // A function of each element's group, worked out once per group.
  Tensor map(const std::function<double(const Numbers&)>& function) const {
    Numbers results;
    for (const Numbers& group : groups_) {
      results.push_back(group.empty() ? 0 : function(group));
    }
    return tabulate(shape_, DType::float64, [&](const Dims& at) { return results[place(at)]; });
  }

 private:
  int64_t place(const Dims& at) const {
    const Dims key = key_(at);
    return std::inner_product(key.begin(), key.end(), strides_.begin(), int64_t{0});
  }

  std::function<Dims(Dims)> key_;
  Dims shape_;
  Dims strides_;
  std::vector<Numbers> groups_;
};

inline double sum_of(const Numbers& numbers,
                     const std::function<double(double)>& term = std::identity()) {
  long double sum = 0;
  for (const double number : numbers) {
    sum += term(number);
  }
  return static_cast<double>(sum);
}

inline double mean_of(const Numbers& numbers) {
  return sum_of(numbers) / static_cast<double>(numbers.size());
}

inline double squares_of(const Numbers& numbers) {
  return sum_of(numbers, [](double x) { return x * x; });
}

inline double variance_of(const Numbers& numbers) {
  const double mean = mean_of(numbers);
  return sum_of(numbers, [&](double x) { return (x - mean) * (x - mean); }) /
         static_cast<double>(numbers.size());
}

inline double log_sum_exp_of(const Numbers& numbers) {
  return std::log(sum_of(numbers, [](double x) { return std::exp(x); }));
}

}  // namespace stridewise::testing

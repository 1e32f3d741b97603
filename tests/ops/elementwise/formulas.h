// Expected results, written as a formula for one element.

#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "core/shape.h"
#include "support/checks.h"
#include "support/graph.h"
#include "support/random.h"

namespace stridewise::testing {

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

inline Tensor tabulate(const Dims& shape, DType dtype,
                       const std::function<Scalar(const Dims&)>& formula) {
  Tensor result = Tensor::empty(shape, dtype);
  for_each_index(shape, [&](const Dims& index) { result.set(index, formula(index)); });
  return result;
}

/// The element that broadcasting brings to `index`.
inline Scalar element_at(const View& view, const Dims& index) {
  Dims own;
  for (int axis = 0; axis < view.rank(); ++axis) {
    own.push_back(view.shape()[axis] == 1 ? 0 : index[index.size() - view.rank() + axis]);
  }
  return view.at(own);
}

inline double number_at(const View& view, const Dims& index) {
  return element_at(view, index).as<double>();
}

/// Mostly short axes, and often a long one, so that rows meet every kind of tile.
inline Dims random_shape(Random& random, int lowest_rank, int highest_rank = 4) {
  Dims shape;
  for (int64_t rank = random.between(lowest_rank, highest_rank); rank > 0; --rank) {
    shape.push_back(random.between(1, 4));
  }
  if (!shape.empty()) {
    const int64_t longest = std::max<int64_t>(3000 / element_count(shape), 1);
    shape[random.between(0, shape.size() - 1)] = random.between(1, random.one_in(3) ? longest : 40);
  }
  return shape;
}

inline Dims broadcastable_to(Random& random, const Dims& shape) {
  Dims smaller(shape.begin() + (random.one_in(3) ? random.between(0, shape.size()) : 0),
               shape.end());
  for (int64_t& size : smaller) {
    size = random.one_in(3) ? 1 : size;
  }
  return smaller;
}

/// A view with any strides, of numbers from -1 to 1.
inline GuardedView random_numbers(Random& random, const Dims& shape, DType dtype = DType::float32) {
  GuardedView view = random.input(shape, dtype);
  random.fill_uniform(view);
  return view;
}

inline DType random_real_type(Random& random) {
  return random.one_in(3) ? random.pick({DType::float16, DType::bfloat16, DType::float64})
                          : DType::float32;
}

/// A few roundings of the type.
inline double tolerance_for(DType dtype) {
  switch (dtype) {
    case DType::float16:
      return 1e-3;
    case DType::bfloat16:
      return 8e-3;
    case DType::float32:
      return 1e-6;
    default:
      return 1e-13;
  }
}

/// Whether the types, shapes and values are the same. Any NaN is like any other.
inline ::testing::AssertionResult is_same(const View& actual, const View& expected) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return ::testing::AssertionFailure() << describe(actual) << " should be " << describe(expected);
  }
  auto result = ::testing::AssertionSuccess();
  for_each_index(actual.shape(), [&](const Dims& index) {
    const Scalar value = actual.at(index);
    const Scalar wanted = expected.at(index);
    if (result && value.code() != wanted.code() &&
        !(std::isnan(value.as<double>()) && std::isnan(wanted.as<double>()))) {
      result = ::testing::AssertionFailure() << to_string(value) << " at " << to_string(index)
                                             << " should be " << to_string(wanted);
    }
  });
  return result;
}

inline Tensor floats(std::initializer_list<float> values, DType dtype = DType::float32) {
  return tabulate(values.size(), dtype, [&](const Dims& at) { return values.begin()[at[0]]; });
}

inline Tensor integers(std::initializer_list<int64_t> values, DType dtype = DType::int64) {
  return tabulate(values.size(), dtype, [&](const Dims& at) { return values.begin()[at[0]]; });
}

inline Tensor result_of(const std::string& type, const std::vector<std::optional<View>>& inputs,
                        const AttributeList& attributes = {}) {
  return run_node(type, inputs, attributes)[0];
}

}  // namespace stridewise::testing

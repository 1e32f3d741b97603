// Scalar arithmetic that is defined for every input, and a way to make a map's kernel of it.

#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "kernels/map/map.h"
#include "ops/elementwise/map.h"

namespace stridewise::plain {

/// Integers wrap around, as unsigned ones do.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
constexpr bool is_nan(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return __builtin_isnan(x);
  }
  return false;
}

template <class T>
constexpr bool is_negative(T x) {
  if constexpr (std::is_signed_v<T>) {
    return x < 0;
  }
  return false;
}

constexpr auto identity = [](auto x) { return x; };
constexpr auto negate = []<class T>(T x) -> T { return -static_cast<Wrapping<T>>(x); };
constexpr auto add = []<class T>(T x, T y) -> T { return static_cast<Wrapping<T>>(x) + y; };
constexpr auto subtract = []<class T>(T x, T y) -> T { return static_cast<Wrapping<T>>(x) - y; };
constexpr auto multiply = []<class T>(T x, T y) -> T { return static_cast<Wrapping<T>>(x) * y; };
constexpr auto minimum = []<class T>(T x, T y) { return y < x || is_nan(y) ? y : x; };
constexpr auto maximum = []<class T>(T x, T y) { return y > x || is_nan(y) ? y : x; };

constexpr auto magnitude = []<class T>(T x) -> T {
  if constexpr (std::is_floating_point_v<T>) {
    return __builtin_fabs(x);
  }
  return is_negative(x) ? negate(x) : x;
};

/// An integer quotient rounds towards zero, and is 0 if the divisor is.
constexpr auto divide = []<class T>(T x, T y) -> T {
  if constexpr (std::is_integral_v<T>) {
    if (y == 0 || (is_negative(y) && negate(y) == 1)) {
      return multiply(x, y);
    }
  }
  return x / y;
};

template <class T, class Function, int... Input>
void map_rows(const kernels::MapRows& rows) {
  const T* const inputs[] = {static_cast<const T*>(rows.inputs[Input])...};
  T* const output = static_cast<T*>(rows.output);
  for (int64_t index = 0, count = rows.count; index < count; ++index) {
    if constexpr (requires { Function()(inputs[Input][index]...); }) {
      output[index] = static_cast<T>(Function()(inputs[Input][index]...));
    } else {
      output[index] = static_cast<T>(Function()(inputs[Input][index]..., rows.constants));
    }
  }
}

/// The kernel for a lambda that captures nothing, and takes `Arity` elements and perhaps the
/// `MapConstants`.
template <class T, int Arity, class Function>
constexpr kernels::MapKernel kernel(Function /*function*/) {
  return []<int... Input>(std::integer_sequence<int, Input...>) {
    return &map_rows<T, Function, Input...>;
  }
  (std::make_integer_sequence<int, Arity>());
}

/// For floats and integers alike. float32 has a kernel of its own, or null.
template <int Arity, class Function>
MapForms for_numbers(kernels::MapKernel vectorised, Function function) {
  return {vectorised, kernel<double, Arity>(function), kernel<int64_t, Arity>(function),
          kernel<uint64_t, Arity>(function)};
}

template <int Arity, class Function>
MapForms for_integers(Function function) {
  return {.int64 = kernel<int64_t, Arity>(function), .uint64 = kernel<uint64_t, Arity>(function)};
}

/// Adds the native forms, for a function that is simple enough for the compiler to vectorise.
template <int Arity, class Function>
MapForms and_native(MapForms forms, Function function) {
  forms.bytes = kernel<uint8_t, Arity>(function);
  forms.int8 = kernel<int8_t, Arity>(function);
  forms.int32 = kernel<int32_t, Arity>(function);
  return forms;
}

template <int Arity, class Function>
MapForms for_simple_numbers(kernels::MapKernel vectorised, Function function) {
  return and_native<Arity>(for_numbers<Arity>(vectorised, function), function);
}

/// The function sees any byte but 0 as true.
template <int Arity, class Function>
MapForms for_bool(Function /*function*/) {
  constexpr auto on_truths = [](std::integral auto... bytes) {
    return Function()((bytes != 0)...);
  };
  return {.boolean = kernel<uint64_t, Arity>(on_truths),
          .bytes = kernel<uint8_t, Arity>(on_truths)};
}

}  // namespace stridewise::plain

#include "ops/elementwise/binary.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/dtype.h"
#include "core/fail.h"
#include "kernels/map/logarithm.h"
#include "ops/elementwise/plain.h"

namespace stridewise {
namespace {

template <class Function>
MapForms bitwise_forms(Function function) {
  return plain::and_native<2>(plain::for_integers<2>(function), function);
}

template <class Function>
MapForms comparison_forms(Function function) {
  return plain::for_numbers<2>(plain::kernel<float, 2>(function), function);
}

constexpr auto truncated_remainder = []<class T>(T x, T y) -> T {
  if constexpr (std::is_integral_v<T>) {
    return y == 0 ? 0 : plain::subtract(x, plain::multiply(plain::divide(x, y), y));
  } else {
    return std::fmod(x, y);
  }
};

constexpr auto floored_remainder = []<class T>(T x, T y) -> T {
  const T rest = truncated_remainder(x, y);
  if (rest == 0) {
    return static_cast<T>(std::copysign(0.0, static_cast<double>(y)));
  }
  return plain::is_negative(rest) == plain::is_negative(y) ? rest : rest + y;
};

// A negative exponent gives a fraction, which rounds to zero, unless the base is 1 or -1.
template <class Exponent>
constexpr auto integer_power = []<class T>(T base, T exponent) -> T {
  if (plain::is_negative(static_cast<Exponent>(exponent)) && plain::magnitude(base) != 1) {
    return 0;
  }
  T power = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
    power = bits % 2 == 1 ? plain::multiply(power, base) : power;
    base = plain::multiply(base, base);
  }
  return power;
};

MapFunction power_function(DType base, DType exponent) {
  if (base == DType::boolean || exponent == DType::boolean) {
    fail("expected numeric elements, got bool");
  }

  const auto real_power = plain::kernel<double, 2>([](double x, double y) {
    return y == 2 ? x * x : y == 3 ? x * x * x : std::pow(x, y);
  });
  if (is_floating_point(base) || is_floating_point(exponent)) {
    const bool fits =
        compute_type(base) == DType::float32 && compute_type(exponent) == DType::float32;
    return fits ? MapFunction{DType::float32, float_kernel(Binary::power)}
                : MapFunction{DType::float64, real_power};
  }

  return with_compute_type(compute_type(exponent), [&]<class Exponent>(Exponent) {
    using Integer = std::conditional_t<std::is_unsigned_v<Exponent>, uint64_t, int64_t>;
    return MapFunction::choose({.int64 = plain::kernel<int64_t, 2>(integer_power<Integer>),
                                .uint64 = plain::kernel<uint64_t, 2>(integer_power<Integer>)},
                               base);
  });
}

MapForms forms_of(Binary function) {
  const auto& simd = kernels::table<kernels::MapKernels>();
  using enum Binary;
  switch (function) {
    case add:
      return plain::for_simple_numbers<2>(simd.add, plain::add);
    case subtract:
      return plain::for_simple_numbers<2>(simd.subtract, plain::subtract);
    case multiply:
      return plain::for_simple_numbers<2>(simd.multiply, plain::multiply);
    case divide:
      return plain::for_simple_numbers<2>(simd.divide, plain::divide);
    case modulo:
      return plain::for_numbers<2>(nullptr, floored_remainder);
    case remainder:
      return plain::for_numbers<2>(nullptr, truncated_remainder);
    case minimum:
      return plain::for_simple_numbers<2>(simd.minimum, plain::minimum);
    case maximum:
      return plain::for_simple_numbers<2>(simd.maximum, plain::maximum);
    case prelu:
      return plain::for_numbers<2>(simd.prelu, [](auto x, auto y) {
        return plain::is_negative(x) ? plain::multiply(x, y) : x;
      });
    case bitwise_and:
      return bitwise_forms(std::bit_and());
    case bitwise_or:
      return bitwise_forms(std::bit_or());
    case bitwise_xor:
      return bitwise_forms(std::bit_xor());
    case shift_left:
      return plain::for_integers<2>(
          [](uint64_t x, uint64_t bits) { return bits < 64 ? x << bits : 0; });
    case shift_right:
      return plain::for_integers<2>(
          [](auto x, uint64_t bits) { return bits < 64 ? x >> bits : x >> 63 >> 1; });
    case equal:
      return comparison_forms(std::equal_to());
    case less:
      return comparison_forms(std::less());
    case less_or_equal:
      return comparison_forms(std::less_equal());
    case greater:
      return comparison_forms(std::greater());
    case greater_or_equal:
      return comparison_forms(std::greater_equal());
    case logical_and:
      return plain::for_bool<2>(std::bit_and());
    case logical_or:
      return plain::for_bool<2>(std::bit_or());
    case logical_xor:
      return plain::for_bool<2>(std::bit_xor());
    case power:
      break;
  }
  return {};
}

void check_same_type(const TensorSpec& x, const TensorSpec& y) {
  if (x.dtype != y.dtype) {
    fail("the inputs must have the same type, got ", x.dtype, " and ", y.dtype);
  }
}

TensorSpec bound_of(const TensorSpec& x, const TensorSpec& bound) {
  if (!is_floating_point(x.dtype) || !is_floating_point(bound.dtype)) {
    check_same_type(x, bound);
  }
  if (element_count(bound.shape) != 1) {
    fail("a bound must be one element, got shape ", bound.shape);
  }
  return TensorSpec::dense(bound.dtype, {});
}

DType as_number(DType dtype) {
  return dtype == DType::boolean ? DType::uint8 : dtype;
}

}  // namespace

MapKernel float_kernel(Binary function) {
  return function == Binary::power ? kernels::table<kernels::LogarithmKernels>().power
                                   : forms_of(function).float32;
}

MapPlan plan_binary(Binary function, const TensorSpec& x, const TensorSpec& y,
                    const TensorSpec& out) {
  if (function == Binary::power) {
    return {power_function(x.dtype, y.dtype), {x, y}, out};
  }
  check_same_type(x, y);
  const bool compares_truths = function == Binary::equal && x.dtype == DType::boolean;
  const MapForms forms = compares_truths ? plain::for_bool<2>(std::equal_to()) : forms_of(function);
  return {MapFunction::choose_native(forms, x.dtype, out.dtype), {x, y}, out};
}

DType promoted_type(DType first, DType second) {
  if (is_floating_point(first) != is_floating_point(second)) {
    return is_floating_point(first) ? first : second;
  }
  if (first == second || first == DType::boolean || second == DType::boolean) {
    return first == DType::boolean ? second : first;
  }
  if (is_floating_point(first)) {
    return first == DType::float64 || second == DType::float64 ? DType::float64 : DType::float32;
  }
  if (number_kind(first) != number_kind(second)) {
    return DType::int64;
  }
  return element_bits(first) > element_bits(second) ? first : second;
}

MapPlan plan_mixed(Binary function, DType common, const TensorSpec& x, const TensorSpec& y,
                   const TensorSpec& out) {
  const DType number = as_number(common);
  return {function == Binary::power ? power_function(number, number)
                                    : MapFunction::choose(forms_of(function), number),
          {x, y},
          out};
}

MapPlan plan_scaled(Binary function, DType common, const TensorSpec& x, const TensorSpec& factor,
                    const TensorSpec& y, const TensorSpec& out) {
  const auto forms = [](auto combine) {
    const auto scaled = [](auto base, auto scale, auto term) {
      return decltype(combine)()(base, plain::multiply(scale, term));
    };
    return plain::for_numbers<3>(plain::kernel<float, 3>(scaled), scaled);
  };
  return {MapFunction::choose(function == Binary::add ? forms(plain::add) : forms(plain::subtract),
                              as_number(common)),
          {x, factor, y},
          out};
}

MapPlan plan_clip(const TensorSpec& x, const std::optional<TensorSpec>& lowest,
                  const std::optional<TensorSpec>& highest, const TensorSpec& out) {
  if (!lowest || !highest) {
    const auto& simd = kernels::table<kernels::MapKernels>();
    const MapForms forms =
        lowest ? plain::for_simple_numbers<2>(
                     simd.at_least, [](auto value, auto low) { return std::max(value, low); })
               : plain::for_simple_numbers<2>(
                     simd.at_most, [](auto value, auto high) { return std::min(value, high); });
    return {MapFunction::choose_native(forms, x.dtype, out.dtype),
            {x, bound_of(x, lowest ? *lowest : *highest)},
            out};
  }

  const MapForms forms = plain::for_simple_numbers<3>(
      kernels::table<kernels::MapKernels>().clip,
      [](auto value, auto low, auto high) { return std::min(std::max(value, low), high); });
  return {MapFunction::choose_native(forms, x.dtype, out.dtype),
          {x, bound_of(x, *lowest), bound_of(x, *highest)},
          out};
}

MapPlan plan_where(const TensorSpec& condition, const TensorSpec& x, const TensorSpec& y,
                   const TensorSpec& out) {
  if (condition.dtype != DType::boolean) {
    fail("the condition must be bool, got ", condition.dtype);
  }
  check_same_type(x, y);
  const auto pick = [](auto holds, auto first, auto second) { return holds != 0 ? first : second; };
  MapForms forms = plain::for_numbers<3>(kernels::table<kernels::MapKernels>().where, pick);
  forms.boolean = forms.uint64;
  return {MapFunction::choose(forms, x.dtype), {condition, x, y}, out};
}

ChainPlan::ChainPlan(Binary function, std::span<const TensorSpec> inputs, const TensorSpec& out) {
  for (size_t index = 1; index < inputs.size(); ++index) {
    links_.push_back(plan_binary(function, index == 1 ? inputs[0] : out, inputs[index], out));
  }
}

ChainPlan ChainPlan::mean(std::span<const TensorSpec> inputs, const TensorSpec& out) {
  ChainPlan chain(Binary::add, inputs, out);
  const auto last_link = []<class T>(T sum, T last, const MapConstants& given) {
    return (sum + last) / static_cast<T>(given.alpha);
  };
  const MapForms forms = {plain::kernel<float, 2>(last_link), plain::kernel<double, 2>(last_link)};
  chain.links_.back() = {
      MapFunction::choose(forms, out.dtype, {static_cast<double>(inputs.size())}),
      {inputs.size() == 2 ? inputs[0] : out, inputs.back()},
      out};
  return chain;
}

void ChainPlan::run(const Operands& operands) const {
  const std::span<const View> inputs = operands.inputs;
  const Place out = operands.outputs[0];
  for (size_t index = 0; index < links_.size(); ++index) {
    links_[index].run({index == 0 ? inputs[0] : out, inputs[index + 1]}, out);
  }
}

}  // namespace stridewise

#include "ops/shape/range.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "ops/elementwise/plain.h"

namespace stridewise {
namespace {

std::optional<int64_t> count_steps(int64_t start, int64_t limit, int64_t delta) {
  const Wide distance = delta > 0 ? Wide{limit} - start : Wide{start} - limit;
  const Wide step = delta > 0 ? Wide{delta} : -Wide{delta};
  return narrow(std::max<Wide>((distance + step - 1) / step, 0));
}

std::optional<int64_t> count_steps(double start, double limit, double delta) {
  const double steps = std::ceil((limit - start) / delta);
  if (std::isnan(steps) || steps >= 0x1p63) {
    return std::nullopt;
  }
  return static_cast<int64_t>(std::max(steps, 0.0));
}

}  // namespace

NumberRange::NumberRange(const Scalar& start, const Scalar& limit, const Scalar& delta)
    : start_(start), delta_(delta) {
  const DType dtype = start.dtype();
  if (limit.dtype() != dtype || delta.dtype() != dtype) {
    fail("start, limit and delta must have one type; got ", dtype, ", ", limit.dtype(), " and ",
         delta.dtype());
  }
  if (!is_floating_point(dtype) && number_kind(dtype) != NumberKind::signed_integer) {
    fail("start must be a signed integer or a floating-point number, got ", dtype);
  }
  if (delta.as<double>() == 0) {
    fail("delta must not be 0");
  }

  const std::optional<int64_t> size =
      is_floating_point(dtype)
          ? count_steps(start.as<double>(), limit.as<double>(), delta.as<double>())
          : count_steps(start.as<int64_t>(), limit.as<int64_t>(), delta.as<int64_t>());
  if (!size) {
    fail("the steps of ", delta, " from ", start, " to ", limit, " cannot be counted in 64 bits");
  }
  size_ = *size;
}

// An integer's distance from the start may overflow, but the sum then wraps back.
void NumberRange::write(const MutableView& out) const {
  const auto write_as = [&]<class T>(T start, T delta) {
    constexpr int64_t piece = 512;
    const RowConverter converter(out.dtype(), dtype_of<T>());
    const int64_t stride = out.strides()[0];
    T numbers[piece];
    for (int64_t first = 0; first < out.size(); first += piece) {
      const int64_t count = std::min(piece, out.size() - first);
      for (int64_t index = 0; index < count; ++index) {
        numbers[index] = plain::add(start, plain::multiply(static_cast<T>(first + index), delta));
      }
      converter.store(numbers, Place(out) + first * stride, stride, count);
    }
  };
  is_floating_point(out.dtype()) ? write_as(start_.as<double>(), delta_.as<double>())
                                 : write_as(start_.as<int64_t>(), delta_.as<int64_t>());
}

}  // namespace stridewise

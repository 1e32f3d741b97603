#include "ops/reduce/cumulative.h"

#include <cmath>

#include "ops/compose/loops.h"
#include "ops/elementwise/plain.h"

namespace stridewise {
namespace {

constexpr auto log_add_exp = []<class T>(T x, T y) -> T {
  const T peak = plain::maximum(x, y);
  return std::isfinite(peak) ? peak + std::log1p(std::exp(-std::abs(x - y))) : peak;
};

// The tensor as `[outer, length, inner]`. Each row of `inner` totals is the one before it, combined
// with a row of terms.
template <class T, class Combine>
Computation plan_running_totals(const Dims& shape, const CumulativeOptions& options, T neutral,
                                Combine combine) {
  constexpr int64_t width = 1024;
  const int axis = normalize_axis(options.axis, shape.size());
  const int64_t outer = size_of_axes(shape, 0, axis);
  const int64_t length = shape[axis];
  const int64_t inner = size_of_axes(shape, axis + 1, shape.size());
  const int64_t pieces = divide_up(inner, width);
  const int64_t step = options.is_reversed ? -inner : inner;

  return [=](const Operands& operands) {
    for_each_item(
        outer * pieces, threads_for(0.5 * outer * length * inner), [&](int64_t task, int) {
          const int64_t column = task % pieces * width;
          const int64_t columns = std::min(width, inner - column);
          const int64_t start =
              (task / pieces * length + (options.is_reversed ? length - 1 : 0)) * inner + column;
          const T* terms = input_as<T>(operands, 0) + start;
          T* totals = output_as<T>(operands) + start;
          if (options.is_exclusive) {
            std::fill_n(totals, columns, neutral);
          } else {
            std::copy_n(terms, columns, totals);
          }

          const int64_t lag = options.is_exclusive ? 1 : 0;
          if (inner == 1) {
            T total = *totals;
            for (int64_t row = 1; row < length; ++row) {
              totals[row * step] = total = combine(total, terms[(row - lag) * step]);
            }
            return;
          }
          for (int64_t row = 1; row < length; ++row) {
            const T* before = totals + (row - 1) * step;
            std::transform(before, before + columns, terms + (row - lag) * step,
                           totals + row * step, combine);
          }
        });
  };
}

}  // namespace

Placeholder accumulate(Composer& composer, const Placeholder& x, const CumulativeOptions& options) {
  using enum CumulativeOptions::Kind;
  if (x.dtype == DType::boolean) {
    fail("expected numeric elements, got bool");
  }

  const DType dtype = options.kind == log_sum_exp ? real_type(x, "x") : compute_type(x.dtype);
  Computation plan;
  if (options.kind == log_sum_exp) {
    plan = with_real_type(dtype, [&]<class T>(T) {
      return plan_running_totals<T>(x.shape, options, -INFINITY, log_add_exp);
    });
  } else {
    plan = with_compute_type(dtype, [&]<class T>(T) {
      return options.kind == sum ? plan_running_totals<T>(x.shape, options, 0, plain::add)
                                 : plan_running_totals<T>(x.shape, options, 1, plain::multiply);
    });
  }
  const Placeholder totals = composer.temporary(dtype, x.shape);
  composer.add_step(plan, {composer.dense(x, dtype)}, {totals});
  return totals;
}

}  // namespace stridewise

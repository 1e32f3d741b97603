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

// Where the lines of one tensor start, and how they go on.
struct RunningLines {
  RunningLines(const Dims& shape, int axis, const CumulativeOptions& options)
      : outer(size_of_axes(shape, 0, axis)),
        length(shape[axis]),
        inner(size_of_axes(shape, axis + 1, shape.size())),
        first(options.is_reversed ? length - 1 : 0),
        step(options.is_reversed ? -inner : inner),
        lag(options.is_exclusive ? 1 : 0) {}

  int64_t start(int64_t slab) const { return (slab * length + first) * inner; }
  int threads() const { return threads_for(0.5 * outer * length * inner); }

  // The tensor is `[outer, length, inner]`.
  int64_t outer;
  int64_t length;
  int64_t inner;

  int64_t first;
  int64_t step;
  int64_t lag;  // How far the terms are behind the totals.
};

template <class T, class Combine>
void run_along(const RunningLines& lines, const Operands& operands, T neutral, Combine combine) {
  const T* const x = input_as<T>(operands, 0);
  T* const out = output_as<T>(operands);
  for_each_item(lines.outer, lines.threads(), [=](int64_t slab, int /*worker*/) {
    for (int64_t column = 0; column < lines.inner; ++column) {
      const T* const terms = x + lines.start(slab) + column;
      T* const totals = out + lines.start(slab) + column;
      T total = *totals = lines.lag > 0 ? neutral : *terms;
      for (int64_t row = 1; row < lines.length; ++row) {
        totals[row * lines.step] = total = combine(total, terms[(row - lines.lag) * lines.step]);
      }
    }
  });
}

// Each row of totals is the one before it, combined with a row of terms.
template <class T, class Combine>
void run_across(const RunningLines& lines, const Operands& operands, T neutral, Combine combine) {
  constexpr int64_t width = 1024;
  const int64_t pieces = divide_up(lines.inner, width);
  for_each_item(lines.outer * pieces, lines.threads(), [&](int64_t task, int /*worker*/) {
    const int64_t column = task % pieces * width;
    const int64_t columns = std::min(width, lines.inner - column);
    const T* const terms = input_as<T>(operands, 0) + lines.start(task / pieces) + column;
    T* const totals = output_as<T>(operands) + lines.start(task / pieces) + column;
    if (lines.lag > 0) {
      std::fill_n(totals, columns, neutral);
    } else {
      std::copy_n(terms, columns, totals);
    }
    for (int64_t row = 1; row < lines.length; ++row) {
      const T* const before = totals + (row - 1) * lines.step;
      std::transform(before, before + columns, terms + (row - lines.lag) * lines.step,
                     totals + row * lines.step, combine);
    }
  });
}

template <class T, class Combine>
Computation plan_running_totals(const Dims& shape, const CumulativeOptions& options, T neutral,
                                Combine combine) {
  // Rows so short are not worth a loop of their own.
  constexpr int64_t short_row = 4;
  const RunningLines lines(shape, normalize_axis(options.axis, shape.size()), options);
  return [=](const Operands& operands) {
    lines.inner <= short_row ? run_along(lines, operands, neutral, combine)
                             : run_across(lines, operands, neutral, combine);
  };
}

}  // namespace

Placeholder accumulate(Composer& composer, const Placeholder& x, const CumulativeOptions& options) {
  using enum CumulativeOptions::Kind;
  if (x.dtype == DType::boolean) {
    fail("expected numeric elements, got bool");
  }

  const auto plan_plain = [&]<class T>(T) {
    return options.kind == sum ? plan_running_totals<T>(x.shape, options, 0, plain::add)
                               : plan_running_totals<T>(x.shape, options, 1, plain::multiply);
  };
  DType dtype = x.dtype;
  Computation plan;
  if (options.kind == log_sum_exp) {
    dtype = real_type(x, "x");
    plan = with_real_type(dtype, [&]<class T>(T) {
      return plan_running_totals<T>(x.shape, options, -INFINITY, log_add_exp);
    });
  } else if (dtype == DType::int32) {
    plan = plan_plain(int32_t{});  // It wraps as int64 would, once that is cut to size.
  } else {
    dtype = compute_type(dtype);
    plan = with_compute_type(dtype, plan_plain);
  }
  const Placeholder totals = composer.temporary(dtype, x.shape);
  composer.add_step(plan, {composer.dense(x, dtype)}, {totals});
  return totals;
}

}  // namespace stridewise

#include "ops/matmul/triangular.h"

#include "ops/compose/loops.h"

namespace stridewise {
namespace {

// Columns are independent, and this many stay in the cache.
constexpr int64_t solved_columns = 64;

// Turns `count` columns of `b` into those of `x`, a row at a time.
void substitute(const double* a, double* x, int64_t size, int64_t pitch, int64_t count,
                const TriangleOptions& options) {
  for (int64_t step = 0; step < size; ++step) {
    const int64_t row = options.is_upper ? size - 1 - step : step;
    const int64_t first = options.is_upper ? row + 1 : 0;
    double* __restrict const unknowns = x + row * pitch;
    for (int64_t known = first; known < first + step; ++known) {
      const double factor = a[row * size + known];
      for (int64_t column = 0; column < count; ++column) {
        unknowns[column] -= factor * x[known * pitch + column];
      }
    }
    for (int64_t column = 0; !options.has_unit_diagonal && column < count; ++column) {
      unknowns[column] /= a[row * size + row];
    }
  }
}

}  // namespace

Placeholder solve_triangular(Composer& composer, const Placeholder& a, const Placeholder& b,
                             const TriangleOptions& options) {
  real_type(a, "a");
  real_type(b, "b");
  if (a.rank() < 2 || b.rank() < 2 || a.shape.back() != a.shape[a.rank() - 2] ||
      a.shape.back() != b.shape[b.rank() - 2]) {
    fail("a must be [..., n, n] and b [..., n, k], got shapes ", a.shape, " and ", b.shape);
  }

  const int64_t size = a.shape.back();
  const int64_t columns = b.shape.back();
  const Dims batch =
      broadcast_shape({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  const auto whole_batch = [&](const Placeholder& matrices) {
    Dims shape = batch;
    shape.push_back(size);
    shape.push_back(matrices.shape.back());
    return matrices.broadcast_to(shape);
  };
  const Placeholder x = composer.copy_as(whole_batch(b), DType::float64);

  const auto solve = [=, matrices = element_count(batch)](const Operands& operands) {
    const int64_t strips = divide_up(columns, solved_columns);
    for_each_item(matrices * strips, threads_for(0.2 * matrices * size * size * columns),
                  [&](int64_t task, int /*worker*/) {
                    const int64_t first = task % strips * solved_columns;
                    substitute(input_as<double>(operands, 0) + task / strips * size * size,
                               output_as<double>(operands) + task / strips * size * columns + first,
                               size, columns, std::min(solved_columns, columns - first), options);
                  });
  };
  composer.add_step(solve, {composer.dense(whole_batch(a), DType::float64)}, {x});
  return x;
}

}  // namespace stridewise

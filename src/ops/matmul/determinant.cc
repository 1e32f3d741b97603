#include "ops/matmul/determinant.h"

#include <cmath>

#include "ops/compose/loops.h"

namespace stridewise {
namespace {

double eliminate(double* matrix, int64_t size) {
  double product = 1;
  for (int64_t step = 0; step < size; ++step) {
    double* const row = matrix + step * size;
    double* pivot = row;
    for (double* other = row; other < matrix + size * size; other += size) {
      pivot =
          std::abs(other[step]) > std::abs(pivot[step]) || std::isnan(other[step]) ? other : pivot;
    }
    if (pivot != row) {
      std::swap_ranges(row + step, row + size, pivot + step);
      product = -product;
    }
    if (row[step] == 0) {
      return 0;
    }

    product *= row[step];
    for (double* other = row + size; other < matrix + size * size; other += size) {
      const double factor = other[step] / row[step];
      for (int64_t column = step + 1; column < size; ++column) {
        other[column] -= factor * row[column];
      }
    }
  }
  return product;
}

}  // namespace

Placeholder determinants(Composer& composer, const Placeholder& x) {
  real_type(x, "x");
  if (x.rank() < 2 || x.shape.back() != x.shape[x.rank() - 2]) {
    fail("x must hold square matrices, got shape ", x.shape);
  }

  const int64_t size = x.shape.back();
  const Placeholder out = composer.temporary(DType::float64, {x.shape.begin(), x.shape.end() - 2});
  const auto run = [=, count = out.size()](const Operands& operands) {
    for_each_item(count, threads_for(0.2 * count * size * size * size), [&](int64_t matrix, int) {
      output_as<double>(operands, 0)[matrix] =
          eliminate(output_as<double>(operands, 1) + matrix * size * size, size);
    });
  };
  composer.count_operations(2.0 / 3 * x.size() * size);
  composer.add_step(run, {}, {out, composer.copy_as(x, DType::float64)});
  return out;
}

}  // namespace stridewise

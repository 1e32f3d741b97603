#include "ops/gemm/problem.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/shape.h"

namespace stridewise {

void GemmProblem::merge_batch() {
  std::vector<MatrixLayout*> layouts = {&a, &b, &out};
  if (residual) {
    layouts.push_back(&*residual);
  }

  // Matrices of `a` that meet one `b` and follow each other evenly are one tall matrix.
  for (int axis = batch.size() - 1; axis >= 0 && !has_row_zero_points; --axis) {
    const auto continues_rows = [&](const MatrixLayout* layout) {
      return layout == &b ? b.batch[axis] == 0
                          : rows == 1 || Wide{layout->row} * rows == layout->batch[axis];
    };
    if (batch[axis] > 1 && std::ranges::all_of(layouts, continues_rows)) {
      for (MatrixLayout* layout : layouts) {
        layout->row = rows == 1 && layout != &b ? layout->batch[axis] : layout->row;
      }
      rows *= std::exchange(batch[axis], 1);
    }
  }

  // Each axis moves inwards if it can, so that the last is as long as can be.
  for (int inner = batch.size() - 1, axis = inner - 1; axis >= 0; --axis) {
    const auto continues = [&](const MatrixLayout* layout) {
      return batch[inner] == 1 || Wide{layout->batch[inner]} * batch[inner] == layout->batch[axis];
    };
    if (batch[axis] > 1 && !std::ranges::all_of(layouts, continues)) {
      inner = axis;
      continue;
    }
    for (MatrixLayout* layout : layouts) {
      layout->batch[inner] = layout->batch[batch[inner] == 1 ? axis : inner];
    }
    batch[inner] *= std::exchange(batch[axis], 1);
  }
}

int64_t GemmProblem::matrices() const {
  return element_count(batch);
}

GemmOperands GemmProblem::operands_of(int64_t matrix, const GemmOperands& first) const {
  GemmOperands operands = first;
  for (int axis = batch.size() - 1; matrix > 0; matrix /= batch[axis--]) {
    const auto bytes_into = [&](const MatrixLayout& layout) {
      return matrix % batch[axis] * layout.batch[axis] * element_bytes(layout.dtype);
    };
    operands.a += bytes_into(a);
    operands.b += bytes_into(b);
    operands.out += bytes_into(out);
    operands.residual += residual ? bytes_into(*residual) : 0;
  }
  return operands;
}

double GemmProblem::products() const {
  return static_cast<double>(matrices() * rows * columns) * static_cast<double>(depth);
}

}  // namespace stridewise

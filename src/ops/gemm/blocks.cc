#include "ops/gemm/blocks.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/dtype.h"
#include "kernels/copy/copy.h"

namespace stridewise {
namespace {

// Threads never run quite evenly, and the last task is what the others wait for.
constexpr int64_t tasks_per_thread = 6;

}  // namespace

int64_t even_piece_of_granules(int64_t count, int64_t granule, int64_t limit) {
  return granule * even_piece(divide_up(count, granule), std::max<int64_t>(limit / granule, 1));
}

GemmGrid::GemmGrid(const GemmProblem& problem, MatrixSize granule, MatrixSize limit, int threads)
    : problem_(problem),
      block_{even_piece_of_granules(problem.rows, granule.rows, limit.rows),
             even_piece_of_granules(problem.columns, granule.columns, limit.columns)} {
  const auto down = [&] { return divide_up(problem.rows, block_.rows); };

  // A square block fetches the least for its work.
  while (threads > 1 && down() * tasks_across() < tasks_per_thread * threads) {
    const bool can_cut_rows = block_.rows > granule.rows;
    if (block_.columns > granule.columns && (block_.columns >= block_.rows || !can_cut_rows)) {
      block_.columns = even_piece_of_granules(problem.columns, granule.columns, block_.columns / 2);
    } else if (can_cut_rows) {
      block_.rows = even_piece_of_granules(problem.rows, granule.rows, block_.rows / 2);
    } else {
      break;
    }
  }
  rows_ = EvenCut(problem.rows, granule.rows, down());
  if (down() > 1) {
    rows_ = rows_.shared_among(threads, tasks_across());
  }
  threads_ = static_cast<int>(std::min<int64_t>(threads, tasks()));
}

int64_t GemmGrid::tasks_across() const {
  return problem_.matrices() * divide_up(problem_.columns, block_.columns);
}

// Neighbouring tasks go to one thread, and share their rows.
GemmBlock GemmGrid::block(int64_t task, const GemmOperands& operands) const {
  STRIDEWISE_DCHECK(task >= 0 && task < tasks());
  const int64_t across = divide_up(problem_.columns, block_.columns);
  const int64_t down = rows_.pieces();
  const int64_t piece = task / across % down;
  const int64_t row = rows_.start(piece);
  const int64_t column = task % across * block_.columns;

  const auto bytes_to = [](const MatrixLayout& layout, int64_t row_index, int64_t column_index) {
    return layout.offset(row_index, column_index) * element_bytes(layout.dtype);
  };
  GemmOperands moved = problem_.operands_of(task / across / down, operands);
  moved.a += bytes_to(problem_.a, row, 0);
  moved.b += problem_.widens_b() ? 0 : bytes_to(problem_.b, 0, column);
  moved.out += bytes_to(problem_.out, row, column);
  moved.residual += problem_.residual ? bytes_to(*problem_.residual, row, column) : 0;

  return {.size = {rows_.end(piece) - row, std::min(block_.columns, problem_.columns - column)},
          .operands = moved,
          .first_row = row,
          .first_column = column,
          .next_column = (task + 1) % across * block_.columns};
}

void copy_matrix(MatrixSize size, const MatrixLayout& from, const std::byte* source,
                 const MatrixLayout& to, std::byte* destination, Isa isa) {
  if (size.rows == 0 || size.columns == 0) {
    return;
  }
  kernels::Box box;
  box.cell = element_bytes(from.dtype);
  box.rank = 2;
  box.loops[0] = {size.rows, from.row * box.cell, to.row * box.cell};
  box.loops[1] = {size.columns, from.column * box.cell, to.column * box.cell};
  kernels::table<kernels::CopyKernels>(isa).copy(box, source, destination);
}

}  // namespace stridewise

// Cuts a batch of products into blocks of the output, each a task, and moves such blocks.

#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/even_cut.h"
#include "ops/gemm/offsets.h"
#include "ops/gemm/problem.h"

namespace stridewise {

struct MatrixSize {
  int64_t rows;
  int64_t columns;
};

struct GemmBlock {
  MatrixSize size;

  /// Moved to the block: `a` to its first row, `b` to its first column, and the others to both.
  /// A `b` that is widened stays, since a column may start in the middle of a byte.
  GemmOperands operands;
  int64_t first_row;
  int64_t first_column;
  int64_t next_column;  ///< The first of the task that follows.
};

/// The size that cuts `count` into the fewest pieces of at most `limit`, as evenly as whole
/// granules allow. A piece has at least one.
int64_t even_piece_of_granules(int64_t count, int64_t granule, int64_t limit);

class GemmGrid {
 public:
  /// Blocks are whole numbers of `granule`, and no larger than `limit` where that allows.
  GemmGrid(const GemmProblem& problem, MatrixSize granule, MatrixSize limit, int threads);

  MatrixSize block_size() const { return block_; }
  int64_t tasks() const { return rows_.pieces() * tasks_across(); }
  int threads() const { return threads_; }

  GemmBlock block(int64_t task, const GemmOperands& operands) const;

 private:
  /// For one block of rows, in all the matrices.
  int64_t tasks_across() const;

  GemmProblem problem_;
  MatrixSize block_;
  EvenCut rows_;
  int threads_;
};

/// Copies elements of `from.dtype`. The layouts' batches do not count.
void copy_matrix(MatrixSize size, const MatrixLayout& from, const std::byte* source,
                 const MatrixLayout& to, std::byte* destination, Isa isa);

}  // namespace stridewise

// Reads blocks of a narrow `b` as float32, so that a product never holds the whole of it so.

#pragma once

#include "kernels/gemm/codes.h"
#include "ops/elementwise/elements.h"
#include "ops/gemm/blocks.h"

namespace stridewise {

class WideningReader {
 public:
  explicit WideningReader(const GemmProblem& problem);

  /// Whether its *lines* are the columns of `b`, and not the rows. They are whichever lie closer.
  bool reads_columns() const { return reads_columns_; }

  /// Writes the lines of the block that starts at `first`, `pitch` floats apart.
  void read(const GemmOperands& operands, MatrixSize first, MatrixSize size, float* out,
            int64_t pitch) const;

 private:
  // Scales or offsets.
  struct Terms {
    MatrixLayout layout;
    RowConverter converter;
  };

  bool are_consecutive(MatrixSize size) const;
  void read_codes(const GemmOperands& operands, MatrixSize first, int64_t count, float* out) const;
  void read_terms(const Terms& terms, Place all, MatrixSize first, int64_t count, int64_t sharing,
                  float* out) const;

  MatrixLayout b_;
  int64_t depth_;
  bool reads_columns_;
  int64_t stride_;  // Along a line.
  RowConverter converter_;

  int64_t group_size_ = 0;  // Unless `b` is codes.
  Terms scales_;
  std::optional<Terms> offsets_;
  void (*kernel_)(const kernels::CodeRuns& runs) = nullptr;
};

}  // namespace stridewise

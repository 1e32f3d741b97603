#include "ops/gemm/widening.h"

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"
#include "core/dtype.h"

namespace stridewise {
namespace {

using kernels::code_run;

// How many scales are held at once.
constexpr int64_t held_scales = 256;

}  // namespace

WideningReader::WideningReader(const GemmProblem& problem)
    : b_(problem.b),
      depth_(problem.depth),
      reads_columns_(b_.row == 1 || b_.column == 0 || std::abs(b_.row) < std::abs(b_.column)),
      stride_(reads_columns_ ? b_.row : b_.column),
      converter_(b_.dtype, DType::float32) {
  if (const auto& groups = problem.groups) {
    const auto terms_of = [](const MatrixLayout& layout) {
      return Terms{layout, {layout.dtype, DType::float32}};
    };
    const auto& table = kernels::table<kernels::CodeKernels>(problem.machine.isa);
    group_size_ = groups->size >= depth_ ? round_up(depth_, code_run) : groups->size;
    scales_ = terms_of(groups->scales);
    offsets_ = groups->offsets ? std::optional(terms_of(*groups->offsets)) : std::nullopt;
    kernel_ = is_packed(b_.dtype) ? table.int4 : table.int8;
  }
}

// Whether each column runs on into the next, scales and all. Short ones are then read as one line.
bool WideningReader::are_consecutive(MatrixSize size) const {
  const auto runs_on = [&](const MatrixLayout& layout, int64_t length) {
    return layout.row == 1 && layout.column == length;
  };
  return size.rows == depth_ && runs_on(b_, depth_) &&
         (group_size_ == 0 || (depth_ % group_size_ == 0 && !offsets_ &&
                               runs_on(scales_.layout, depth_ / group_size_)));
}

void WideningReader::read(const GemmOperands& operands, MatrixSize first, MatrixSize size,
                          float* out, int64_t pitch) const {
  int64_t lines = reads_columns_ ? size.columns : size.rows;
  int64_t length = reads_columns_ ? size.rows : size.columns;
  if (pitch == length && are_consecutive(size)) {
    length *= std::exchange(lines, 1);
  }

  for (int64_t line = 0; line < lines; ++line, out += pitch) {
    if (group_size_ == 0) {
      converter_.load({operands.b, b_.offset(first.rows, first.columns)}, stride_, out, length);
    } else {
      read_codes(operands, first, length, out);
    }
    ++(reads_columns_ ? first.columns : first.rows);
  }
}

// Writes a term for each `sharing` of `count` codes along a line.
void WideningReader::read_terms(const Terms& terms, Place all, MatrixSize first, int64_t count,
                                int64_t sharing, float* out) const {
  const MatrixLayout& layout = terms.layout;
  Place term = all + layout.offset(first.rows / group_size_, first.columns);
  if (!reads_columns_ || sharing == group_size_) {
    return terms.converter.load(term, reads_columns_ ? layout.row : layout.column, out,
                                divide_up(count, sharing));
  }

  for (int64_t done = 0; done < count; term = term + layout.row) {
    const int64_t end = std::min(count, done + group_size_ - (first.rows + done) % group_size_);
    terms.converter.load(term, 0, out + done / sharing, divide_up(end - done, sharing));
    done = end;
  }
}

void WideningReader::read_codes(const GemmOperands& operands, MatrixSize first, int64_t count,
                                float* out) const {
  const bool shares = reads_columns_ && group_size_ % code_run == 0 && first.rows % code_run == 0;
  const int64_t sharing = shares ? code_run : 1;
  float scales[held_scales];
  float offsets[held_scales];

  while (count > 0) {
    const int64_t piece = std::min(count, held_scales * sharing);
    read_terms(scales_, operands.group_scales, first, piece, sharing, scales);
    if (offsets_) {
      read_terms(*offsets_, operands.group_offsets, first, piece, sharing, offsets);
    }

    const int64_t start = b_.offset(first.rows, first.columns) + operands.starts_in_high_half;
    const int64_t bits = start * element_bits(b_.dtype);
    const int64_t runs = stride_ == 1 && bits % 8 == 0 ? piece / code_run : 0;
    kernel_({operands.b + bits / 8, scales, offsets_ ? offsets : nullptr, out, runs, shares});

    // Half-bytes are counted forwards from a whole byte, even where the strides are negative.
    const int64_t done = runs * code_run;
    if (done < piece) {
      const int64_t back = std::min({start, start + piece * stride_ - stride_, int64_t{0}}) & -2;
      const Place rest = {operands.b + back * element_bits(b_.dtype) / 8,
                          start - back + done * stride_};
      converter_.load(rest, stride_, out + done, piece - done);
    }
    for (int64_t index = done; index < piece; ++index) {
      out[index] =
          (out[index] + (offsets_ ? offsets[index / sharing] : 0)) * scales[index / sharing];
    }

    (reads_columns_ ? first.rows : first.columns) += piece;
    out += piece;
    count -= piece;
  }
}

}  // namespace stridewise

// Cuts a convolution's output pixels into blocks: one position on the outer axes, part of one axis,
// and all of the inner ones. A block at the end of that axis is then a prefix of a full one, so one
// table of offsets serves them all.

#pragma once

#include <cstdint>
#include <vector>

#include "ops/conv/problem.h"

namespace stridewise {

/// Per pixel axis, the first output and how many there are.
struct Block {
  Dims start;
  Dims count;
};

class BlockGrid {
 public:
  /// Blocks of about `pixels` at most. The extent on the last axis is a multiple of `granule`, even
  /// where that passes the end.
  BlockGrid(const ConvProblem& problem, int64_t pixels, int64_t granule);

  const Dims& extents() const { return extents_; }
  int64_t size() const;
  Block operator[](int64_t index) const;

 private:
  Dims outputs_;
  Dims extents_;
};

/// Adds a faster axis to a table of offsets: each entry becomes `count`, the `i`th of them
/// `offset(i)` further on.
template <class Offset>
void refine(std::vector<int64_t>& table, int64_t count, const Offset& offset) {
  const auto entries = static_cast<int64_t>(table.size());
  table.resize(entries * count);
  for (int64_t entry = entries - 1; entry >= 0; --entry) {
    const int64_t base = table[entry];
    for (int64_t index = 0; index < count; ++index) {
      table[entry * count + index] = base + offset(index);
    }
  }
}

/// The offset of each index of the first `rank` axes of `extents`, in row-major order.
std::vector<int64_t> offset_table(const Dims& extents, const Dims& strides, int rank);

}  // namespace stridewise

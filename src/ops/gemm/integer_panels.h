// The right operand of an 8-bit product, as the integer kernels read it.
//
// A *word* holds one column's values at two steps of the depth as int16, or at four as int8. A
// panel is `[word][column]`, and its values have had their zero points taken off. With two columns,
// a depth of 3 and int16:
//
//     b00 b10  b01 b11      b20 0  b21 0

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ops/gemm/blocks.h"
#include "ops/gemm/weights.h"
#include "runtime/memory.h"

namespace stridewise {

inline constexpr int64_t integer_word_bytes = 4;

struct WordFormat {
  /// How many words hold this many values.
  int64_t words(int64_t depth) const;

  DType dtype;  ///< int16, or int8 if the values fit.
  int64_t width;
  int64_t lanes;  ///< Zeros round the last panel up to this.
  Isa isa;

  bool operator==(const WordFormat&) const = default;
};

/// What a sum of products of codes is multiplied by to give a code of the output.
float requantization_scale(float a_scale, float b_scale, float y_scale);

/// Between the entries of a list whose other axes have size 1, or 0 if it has just one.
int64_t list_stride(const View& list);

/// Writes `count` zero points. `list` is null for zeros, or holds one for all.
void load_zero_points(const View* list, int64_t count, int64_t* zero_points);

/// Packs the panel whose codes start at `codes`. `size` is its depth by its columns.
void pack_words(const WordFormat& format, MatrixSize size, const MatrixLayout& layout,
                const std::byte* codes, const int64_t* zero_points, std::byte* panel);

/// The lowest and highest of constant codes, less their zero points.
struct CodeRange {
  struct Format {
    bool operator==(const Format&) const = default;
  };

  CodeRange(const GemmWeights& source, Format format);

  int64_t lowest = 0;
  int64_t highest = 0;
};

class PackedWords {
 public:
  using Format = WordFormat;

  PackedWords(const GemmWeights& source, const WordFormat& format);

  const std::byte* panel(int64_t first_column) const {
    return panels_.data() + first_column * words_ * integer_word_bytes;
  }

  /// Of each column's values, in whole vectors. Only int8 has them.
  const int32_t* totals(int64_t first_column) const { return &totals_[first_column]; }

 private:
  int64_t words_;
  Buffer panels_;
  std::vector<int32_t> totals_;
};

}  // namespace stridewise

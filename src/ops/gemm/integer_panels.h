// The right operand of an 8-bit product, as the integer kernels read it. Its columns are a layer's
// filters.
//
// A *word* holds one column's values at two steps of the depth as int16, or at four as int8. A
// panel is `[word][column]`, and its values have had their zero points taken off. With two columns,
// a depth of 3 and int16:
//
//     b00 b10  b01 b11      b20 0  b21 0

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/gemm/integer.h"
#include "ops/gemm/blocks.h"
#include "runtime/memory.h"

namespace stridewise {

inline constexpr int64_t integer_word_bytes = 4;

/// Each group's columns are cut into panels of `width`.
struct WordFormat {
  DType dtype = DType::int8;  ///< Or int16. The values must fit.
  int64_t groups = 1;
  int64_t width = 1;
  int64_t granule = 1;           ///< Zeros round the last panel up to this.
  bool shuffles_blocks = false;  ///< Whether each column goes in its `interleaved_lane`.
  int64_t words = 0;             ///< In a column.

  /// Where each of a column's values goes among the elements of its words, if not in order. The
  /// other elements are zero.
  std::vector<int64_t> places = {};

  /// Turns a column's values into those that are stored, one for each place.
  void (*transform)(std::span<const int16_t> column, std::span<int16_t> values) = nullptr;

  const kernels::ShortSumMeasures* measures = nullptr;  ///< The kernel's, if it has them.

  bool operator==(const WordFormat&) const = default;
};

/// Constant 8-bit weights.
struct IntegerColumns {
  View elements;                     ///< `[columns, depth...]`
  std::vector<int64_t> zero_points;  ///< One for each column.
};

/// How large some weights are, less their zero points. The range takes in 0.
struct ValueRange {
  explicit ValueRange(const IntegerColumns& source);

  bool fits_int8() const { return lowest >= INT8_MIN && highest <= INT8_MAX; }

  /// Whether they suit `IntegerGemmKernels::small`. Quantisers that aim at processors without dot
  /// products make such weights, under the name of "reduced range".
  bool is_small() const;

  /// Whether `IntegerGemmKernels::short_sums` can be expected to find that no pair saturates.
  bool suits_short_sums(int32_t input_zero_point) const;

  int64_t lowest = 0;
  int64_t highest = 0;
  double mean_magnitude = 0;
};

class PackedWords {
 public:
  using Format = WordFormat;

  PackedWords(const IntegerColumns& source, const WordFormat& format);

  /// Roughly what packing one value takes.
  static double cycles_per_value(const Rates& rates) {
    return rates.scattered_element + rates.vector_operation;
  }

  // A kernel's lists, such as the bias, have an *entry* for each lane of each panel.

  int64_t entries() const { return std::ssize(totals_); }

  /// The first of the panel that starts at `column`.
  int64_t panel_entry(int64_t group, int64_t column) const {
    return group * padded_columns_ + column;
  }

  /// That of one column, counted over all groups.
  int64_t entry_of(int64_t number) const;

  const std::byte* panel(int64_t entry) const {
    return panels_.data() + entry * format_.words * integer_word_bytes;
  }

  /// Those of the panel at `entry`, or null if the format has no `measures`.
  const kernels::WeightNorms* norms(int64_t entry) const {
    return norms_.empty() ? nullptr : &norms_[entry / format_.granule];
  }

  /// The sum of each entry's values before any transform. It may wrap, and so may what it is used
  /// for: the kernel's sums then wrap back.
  std::span<const uint32_t> totals() const { return totals_; }

  /// Whether `unpack` can tell the weights, which a transform hides.
  bool can_unpack(DType /*dtype*/) const { return format_.transform == nullptr; }

  /// Writes the elements that were packed.
  void unpack(const MutableView& elements) const;

 private:
  // Where a column lies.
  struct Lane {
    std::byte* panel;
    int64_t width;
    int64_t number;
  };

  template <class Element>
  struct ColumnStages;

  Lane lane_of(int64_t entry) const;

  template <class Element>
  void unpack_column(int64_t number, std::span<uint8_t> column) const;

  template <class Element>
  void pack(const IntegerColumns& source, const WordFormat& format);

  void measure_panels();

  WordFormat format_;
  std::vector<int64_t> zero_points_;
  int64_t group_columns_;
  int64_t padded_columns_;
  std::vector<uint32_t> totals_;
  Buffer panels_;
  std::vector<kernels::WeightNorms> norms_;
};

/// Packs one panel of a right operand that varies, as int16 and in order. `size` is its depth by
/// its columns.
void pack_varying_panel(const WordFormat& format, MatrixSize size, const MatrixLayout& layout,
                        const std::byte* elements, const int64_t* zero_points, std::byte* panel,
                        Isa isa);

}  // namespace stridewise

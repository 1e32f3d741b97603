// Kernels that move elements without looking at them.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/copy/box.h"
#include "kernels/dispatch.h"

namespace stridewise::kernels {

/// How to build several short output rows, borders and all, with one byte shuffle.
struct RowShuffle {
  static constexpr int width = 16;
  static constexpr uint8_t takes_fill = 0x80;

  uint8_t sources[width];  ///< For each output byte, the source byte or `takes_fill`.
  uint8_t fill[width];     ///< Zero wherever a source byte goes.
  int64_t rows;            ///< How many whole rows that makes.
  int64_t source_span;     ///< The bytes from the start of a source row to its end.
  int64_t source_stride;   ///< The distance between source rows that `sources` assumes.
};

struct CopyKernels {
  template <Isa>
  static const CopyKernels& compiled_for();

  void (*copy)(const Box& box, const std::byte* source, std::byte* destination);

  /// `pattern` is the element, repeated to fill eight bytes.
  void (*fill)(const Box& box, uint64_t pattern, std::byte* destination);

  /// The box's cell is one output row, and its last loop steps over adjacent ones.
  void (*shuffle_rows)(const Box& box, const RowShuffle& shuffle, const std::byte* source,
                       std::byte* destination);
};

/// For 4-bit elements. Offsets count half-bytes, and may be negative.
struct PackedCopyKernels {
  template <Isa>
  static const PackedCopyKernels& compiled_for();

  void (*copy)(const Box& box, const std::byte* source, int64_t source_offset,
               std::byte* destination, int64_t destination_offset);
  void (*fill)(const Box& box, uint64_t pattern, std::byte* destination,
               int64_t destination_offset);
};

}  // namespace stridewise::kernels

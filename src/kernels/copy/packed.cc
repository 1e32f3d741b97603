// Moves 4-bit elements. The middle of a cell goes as whole bytes, and an odd element at either end
// is merged into the byte that it shares.

#include <cstring>

#include "kernels/copy/copy.h"
#include "kernels/simd/simd.h"

namespace stridewise::kernels {
namespace {

HWY_INLINE std::byte read_half(const std::byte* bytes, int64_t offset) {
  return (bytes[offset >> 1] >> (offset & 1) * 4) & std::byte{0xF};
}

HWY_INLINE void write_half(std::byte* bytes, int64_t offset, std::byte nibble) {
  const int64_t shift = (offset & 1) * 4;
  bytes[offset >> 1] = (bytes[offset >> 1] & ~(std::byte{0xF} << shift)) | (nibble << shift);
}

// Makes `count` bytes from the elements that start in the high half of `source[0]`.
void copy_shifted(const std::byte* source, std::byte* destination, int64_t count) {
  const hn::ScalableTag<uint8_t> d;
  int64_t done = 0;
  for (; done + vector_bytes <= count; done += vector_bytes) {
    const auto low = hn::ShiftRight<4>(load_bytes(d, source + done));
    const auto high = hn::ShiftLeft<4>(load_bytes(d, source + done + 1));
    store_bytes(hn::Or(low, high), d, destination + done);
  }
  for (; done < count; ++done) {
    destination[done] = (source[done] >> 4) | (source[done + 1] << 4);
  }
}

// Splits a cell that starts at `offset` into `half(element)` and `whole(element, bytes)` calls.
template <class Half, class Whole>
HWY_INLINE void split_cell(int64_t offset, int64_t cell, const Half& half, const Whole& whole) {
  const int64_t lead = offset & 1;
  const int64_t bytes = (cell - lead) / 2;
  if (lead == 1) {
    half(0);
  }
  if (bytes > 0) {
    whole(lead, bytes);
  }
  if (lead + 2 * bytes < cell) {
    half(cell - 1);
  }
}

void copy(const Box& original, const std::byte* source, int64_t source_offset,
          std::byte* destination, int64_t destination_offset) {
  const Box box = simplify(original, false);
  for_each_step(box, 0, [&](int64_t from, int64_t to) {
    from += source_offset;
    to += destination_offset;
    split_cell(
        to, box.cell,
        [&](int64_t at) { write_half(destination, to + at, read_half(source, from + at)); },
        [&](int64_t at, int64_t bytes) {
          const std::byte* first = source + ((from + at) >> 1);
          if (((from + at) & 1) == 0) {
            std::memcpy(destination + ((to + at) >> 1), first, bytes);
          } else {
            copy_shifted(first, destination + ((to + at) >> 1), bytes);
          }
        });
  });
}

void fill(const Box& original, uint64_t pattern, std::byte* destination,
          int64_t destination_offset) {
  const Box box = simplify(original, true);
  const auto pair = static_cast<uint8_t>(pattern);
  for_each_step(box, 0, [&](int64_t /*from*/, int64_t to) {
    to += destination_offset;
    split_cell(
        to, box.cell, [&](int64_t at) { write_half(destination, to + at, std::byte{pair} >> 4); },
        [&](int64_t at, int64_t bytes) {
          std::memset(destination + ((to + at) >> 1), pair, bytes);
        });
  });
}

}  // namespace

template <>
const PackedCopyKernels& PackedCopyKernels::compiled_for<this_isa>() {
  static constexpr PackedCopyKernels table = {kernels::copy, kernels::fill};
  return table;
}

}  // namespace stridewise::kernels

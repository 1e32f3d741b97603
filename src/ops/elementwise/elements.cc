#include "ops/elementwise/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/check.h"
#include "core/dtype.h"
#include "kernels/copy/copy.h"
#include "kernels/map/convert.h"

namespace stridewise {
namespace {

// What needs several steps goes through them so many elements at a time.
constexpr int64_t piece_elements = 256;

DType carrier_of(DType stored) {
  if (is_floating_point(stored)) {
    return is_half(stored) || stored == DType::float32 ? DType::float32 : DType::float64;
  }
  return is_packed(stored) ? DType::int8 : stored;
}

// A double that rounds to any narrow format as `value` itself does: an integer's lowest bits, if
// there is no room for them, leave a mark in the one above.
template <class T>
double roundable(T value) {
  if constexpr (std::is_integral_v<T>) {
    constexpr T excess = (1 << 11) - 1;
    if (std::abs(static_cast<double>(value)) >= 0x1p53 && (value & excess) != 0) {
      value = (value & ~excess) | (excess + 1);
    }
  }
  return static_cast<double>(value);
}

uint64_t encode_e8m0(double value, const Narrowing& narrowing) {
  if (value < 0x1p-127 && narrowing.overflow == Overflow::natural) {
    value = std::numeric_limits<double>::quiet_NaN();
  } else if (value > 0 && std::isfinite(value) &&
             narrowing.e8m0_rounding != PowerRounding::nearest) {
    const double below = std::ldexp(1.0, std::ilogb(value));
    value = narrowing.e8m0_rounding == PowerRounding::up && value > below ? 2 * below : below;
  }
  return encode_float(DType::float8_e8m0, value, narrowing.overflow);
}

int read_nibble(Place place) {
  return (std::to_integer<int>(place.storage[place.offset / 2]) >> place.offset % 2 * 4) & 15;
}

void write_nibble(Place place, uint64_t code) {
  std::byte& pair = place.storage[place.offset / 2];
  const int64_t shift = place.offset % 2 * 4;
  pair = (pair & (std::byte{0xF0} >> shift)) | (static_cast<std::byte>(code & 15) << shift);
}

double read_coded(DType dtype, Place place) {
  uint64_t code = 0;
  if (is_packed(dtype)) {
    code = read_nibble(place);
  } else {
    std::memcpy(&code, place.address(element_bytes(dtype)), element_bytes(dtype));
  }
  return decode_float(dtype, code);
}

void write_coded(DType dtype, const Narrowing& narrowing, Place place, double value) {
  const Overflow overflow = element_bits(dtype) == 8 ? narrowing.overflow : Overflow::natural;
  const uint64_t code = dtype == DType::float8_e8m0 ? encode_e8m0(value, narrowing)
                                                    : encode_float(dtype, value, overflow);
  if (is_packed(dtype)) {
    write_nibble(place, code);
  } else {
    std::memcpy(place.address(element_bytes(dtype)), &code, element_bytes(dtype));
  }
}

int lowest_nibble(DType dtype) {
  return dtype == DType::int4 ? -8 : 0;
}

// Strides count elements.
template <class Word>
void copy_words(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                int64_t count) {
  constexpr int64_t bytes = sizeof(Word);
  if (to_stride == 1 && from_stride == 1) {
    std::memcpy(to, from, count * bytes);
  } else if (to_stride == 1 && from_stride == 0 && count > 0) {
    Word word;
    std::memcpy(&word, from, bytes);
    for (int64_t index = 0; index < count; ++index) {
      std::memcpy(to + index * bytes, &word, bytes);
    }
  } else {
    for (int64_t index = 0; index < count; ++index) {
      std::memcpy(to + index * to_stride * bytes, from + index * from_stride * bytes, bytes);
    }
  }
}

void copy_elements(DType dtype, const void* from, int64_t from_stride, void* to, int64_t to_stride,
                   int64_t count) {
  with_word_type(dtype, [=]<class Word>(Word) {
    copy_words<Word>(static_cast<const std::byte*>(from), from_stride, static_cast<std::byte*>(to),
                     to_stride, count);
  });
}

// The copy kernel is slow to start, but spares short rows a call each, and it transposes and
// spreads with vectors.
bool suits_copy_kernel(Spacing rows, Spacing columns) {
  return (rows.count > 1 && columns.count < 16) ||
         (columns.stride != 1 && rows.count * columns.count >= 64);
}

}  // namespace

DType compute_type(DType dtype) {
  switch (number_kind(dtype)) {
    case NumberKind::floating_point:
      return dtype == DType::float64 ? dtype : DType::float32;
    case NumberKind::signed_integer:
      return DType::int64;
    default:
      return DType::uint64;
  }
}

RowConverter::RowConverter(DType stored, DType compute, const Narrowing& narrowing)
    : stored_(stored),
      compute_(compute),
      carrier_(carrier_of(stored)),
      narrowing_(narrowing),
      compute_bytes_(element_bytes(compute)),
      from_carrier_(kernels::table<kernels::CastKernels>().find(carrier_, compute)),
      to_carrier_(kernels::table<kernels::CastKernels>().find(compute, carrier_)) {
  STRIDEWISE_DCHECK(from_carrier_ != nullptr);
}

void RowConverter::unpack(Place first, Spacing elements, void* piece) const {
  const auto [count, stride] = elements;
  if (stored_ == carrier_) {
    copy_elements(stored_, first.address(element_bytes(stored_)), stride, piece, 1, count);
  } else if (is_half(stored_)) {
    std::byte halves[2 * piece_elements];
    if (stride != 1) {
      copy_elements(stored_, first.address(2), stride, halves, 1, count);
    }
    kernels::table<kernels::ConvertKernels>().widen(
        stored_, stride == 1 ? first.address(2) : halves, static_cast<float*>(piece), count);
  } else if (carrier_ == DType::int8) {
    const int lowest = lowest_nibble(stored_);
    for (int64_t index = 0; index < count; ++index) {
      static_cast<int8_t*>(piece)[index] =
          static_cast<int8_t>(((read_nibble(first + index * stride) - lowest) & 15) + lowest);
    }
  } else {
    for (int64_t index = 0; index < count; ++index) {
      static_cast<double*>(piece)[index] = read_coded(stored_, first + index * stride);
    }
  }
}

void RowConverter::pack(const void* piece, Place first, Spacing elements) const {
  const auto [count, stride] = elements;
  if (stored_ == carrier_) {
    copy_elements(stored_, piece, 1, first.address(element_bytes(stored_)), stride, count);
  } else if (is_half(stored_)) {
    std::byte halves[2 * piece_elements];
    kernels::table<kernels::ConvertKernels>().narrow(
        stored_, static_cast<const float*>(piece), stride == 1 ? first.address(2) : halves, count);
    if (stride != 1) {
      copy_elements(stored_, halves, 1, first.address(2), stride, count);
    }
  } else if (carrier_ == DType::int8) {
    const int lowest = lowest_nibble(stored_);
    const bool saturates = is_floating_point(compute_);
    for (int64_t index = 0; index < count; ++index) {
      const int8_t byte = static_cast<const int8_t*>(piece)[index];
      write_nibble(first + index * stride,
                   saturates ? std::clamp<int>(byte, lowest, lowest + 15) : byte);
    }
  } else {
    for (int64_t index = 0; index < count; ++index) {
      write_coded(stored_, narrowing_, first + index * stride,
                  static_cast<const double*>(piece)[index]);
    }
  }
}

// A float that C++ lacks is rounded again in packing, which must give what one rounding would.
void RowConverter::carry(const void* row, void* piece, int64_t count) const {
  if (stored_ == carrier_ || !is_floating_point(stored_) || compute_ == DType::float32) {
    return to_carrier_(row, piece, count);
  }

  STRIDEWISE_DCHECK(compute_ == compute_type(compute_));
  double numbers[piece_elements];
  with_compute_type(compute_, [&]<class T>(T) {
    const T* const first = static_cast<const T*>(row);
    std::transform(first, first + count, is_half(stored_) ? numbers : static_cast<double*>(piece),
                   [](T value) { return roundable(value); });
  });
  if (is_half(stored_)) {
    kernels::table<kernels::CastKernels>().round_to_odd(numbers, piece, count);
  }
}

void RowConverter::load(Place first, int64_t stride, void* row, int64_t count) const {
  auto* const bytes = static_cast<std::byte*>(row);
  if (stored_ == compute_) {
    return unpack(first, {count, stride}, row);
  }
  if (stride == 0 && count > 1) {
    load(first, 1, row, 1);
    return copy_elements(compute_, row, 0, bytes + compute_bytes_, 1, count - 1);
  }
  if (stride == 1 && stored_ == carrier_) {
    return from_carrier_(first.address(element_bytes(stored_)), row, count);
  }
  if (stride == 1 && compute_ == carrier_) {
    return unpack(first, {count, 1}, row);
  }

  alignas(double) std::byte piece[piece_elements * sizeof(double)];
  for (int64_t start = 0; start < count; start += piece_elements) {
    const int64_t size = std::min(piece_elements, count - start);
    unpack(first + start * stride, {size, stride}, piece);
    from_carrier_(piece, bytes + start * compute_bytes_, size);
  }
}

void RowConverter::store(const void* row, Place first, int64_t stride, int64_t count) const {
  if (stored_ == compute_ || (stride == 1 && compute_ == carrier_)) {
    return pack(row, first, {count, stride});
  }
  if (stride == 1 && stored_ == carrier_) {
    return to_carrier_(row, first.address(element_bytes(stored_)), count);
  }

  alignas(double) std::byte piece[piece_elements * sizeof(double)];
  for (int64_t start = 0; start < count; start += piece_elements) {
    const int64_t size = std::min(piece_elements, count - start);
    carry(static_cast<const std::byte*>(row) + start * compute_bytes_, piece, size);
    pack(piece, first + start * stride, {size, stride});
  }
}

void RowConverter::load(Place first, Spacing rows, Spacing columns, void* tile) const {
  const int64_t bytes = compute_bytes_;
  auto* const start = static_cast<std::byte*>(tile);
  if (columns.stride == 1 && rows.stride == columns.count) {
    load(first, 1, tile, rows.count * columns.count);
  } else if (stored_ == compute_ && suits_copy_kernel(rows, columns)) {
    kernels::table<kernels::CopyKernels>().copy(
        {bytes,
         2,
         {{rows.count, rows.stride * bytes, columns.count * bytes},
          {columns.count, columns.stride * bytes, bytes}}},
        first.address(bytes), start);
  } else if (stored_ != compute_ && columns.stride == 0) {
    // Each row is one element, so those are converted first and then spread.
    alignas(double) std::byte piece[piece_elements * sizeof(double)];
    const RowConverter spreader(compute_, compute_);
    for (int64_t row = 0; row < rows.count; row += piece_elements) {
      const int64_t count = std::min(piece_elements, rows.count - row);
      load(first + row * rows.stride, rows.stride, piece, count);
      spreader.load(piece, {count, 1}, columns, start + row * columns.count * bytes);
    }
  } else {
    for (int64_t row = 0; row < rows.count; ++row) {
      load(first + row * rows.stride, columns.stride, start + row * columns.count * bytes,
           columns.count);
    }
  }
}

void RowConverter::store(const void* tile, Place first, Spacing rows, Spacing columns) const {
  const int64_t bytes = compute_bytes_;
  const auto* const start = static_cast<const std::byte*>(tile);
  if (columns.stride == 1 && rows.stride == columns.count) {
    store(tile, first, 1, rows.count * columns.count);
  } else if (stored_ == compute_ && suits_copy_kernel(rows, columns)) {
    kernels::table<kernels::CopyKernels>().copy(
        {bytes,
         2,
         {{rows.count, columns.count * bytes, rows.stride * bytes},
          {columns.count, bytes, columns.stride * bytes}}},
        start, first.address(bytes));
  } else {
    for (int64_t row = 0; row < rows.count; ++row) {
      store(start + row * columns.count * bytes, first + row * rows.stride, columns.stride,
            columns.count);
    }
  }
}

}  // namespace stridewise

#include "ops/elementwise/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/check.h"
#include "core/dtype.h"
#include "kernels/map/convert.h"
#include "kernels/map/map.h"

namespace stridewise {
namespace {

// Stands for the floating-point types that C++ lacks.
struct Coded {};

template <int Lowest>
struct Nibble {
  static constexpr int lowest = Lowest;
  static constexpr int highest = Lowest + 15;
};

template <class T>
concept IsNibble = requires {
  T::lowest;
};

template <class Body>
void with_stored_type(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::boolean:
      return body(bool{});
    case DType::int4:
      return body(Nibble<-8>{});
    case DType::uint4:
      return body(Nibble<0>{});
    case DType::int8:
      return body(int8_t{});
    case DType::uint8:
      return body(uint8_t{});
    case DType::int16:
      return body(int16_t{});
    case DType::uint16:
      return body(uint16_t{});
    case DType::int32:
      return body(int32_t{});
    case DType::uint32:
      return body(uint32_t{});
    case DType::int64:
    case DType::uint64:
    case DType::float32:
    case DType::float64:
      return with_compute_type(dtype, body);
    default:
      return body(Coded{});
  }
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) {
      return Limits::max();
    }
    if (!(value > static_cast<From>(Limits::min()))) {
      return std::isnan(value) ? 0 : Limits::min();
    }
  }
  return static_cast<To>(value);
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

// Calls `body(index, place)` for each element of a row. Masks and indices are common enough for a
// second loop, which the compiler can vectorise.
template <class Stored, class Body>
void for_each_place(Place first, int64_t stride, int64_t count, const Body& body) {
  constexpr bool is_common = std::is_same_v<Stored, bool> || std::is_same_v<Stored, int32_t>;
  if (is_common && stride == 1) {
    for (int64_t index = 0; index < count; ++index) {
      body(index, first + index);
    }
    return;
  }
  for (int64_t index = 0; index < count; ++index) {
    body(index, first + index * stride);
  }
}

template <class Stored, class T>
void load_row(DType dtype, Place first, int64_t stride, void* row, int64_t count) {
  for_each_place<Stored>(first, stride, count, [&](int64_t index, Place place) {
    T& element = static_cast<T*>(row)[index];
    if constexpr (std::is_same_v<Stored, Coded>) {
      element = convert<T>(read_coded(dtype, place));
    } else if constexpr (IsNibble<Stored>) {
      element = convert<T>(((read_nibble(place) - Stored::lowest) & 15) + Stored::lowest);
    } else if constexpr (std::is_same_v<Stored, bool>) {
      element = std::min(std::to_integer<uint8_t>(*place.address(1)), uint8_t{1});
    } else {
      Stored value;
      std::memcpy(&value, place.address(sizeof(value)), sizeof(value));
      element = convert<T>(value);
    }
  });
}

template <class Stored, class T>
void store_row(DType dtype, const Narrowing& narrowing, const void* row, Place first,
               int64_t stride, int64_t count) {
  for_each_place<Stored>(first, stride, count, [&](int64_t index, Place place) {
    const T element = static_cast<const T*>(row)[index];
    if constexpr (std::is_same_v<Stored, Coded>) {
      write_coded(dtype, narrowing, place, roundable(element));
    } else if constexpr (IsNibble<Stored>) {
      const auto byte = convert<int8_t>(element);
      write_nibble(place, std::is_integral_v<T>
                              ? byte
                              : std::clamp<int>(byte, Stored::lowest, Stored::highest));
    } else {
      const auto value = convert<Stored>(element);
      std::memcpy(place.address(sizeof(value)), &value, sizeof(value));
    }
  });
}

const kernels::ByteKernels* byte_kernels(DType dtype) {
  if (dtype != DType::int8 && dtype != DType::uint8) {
    return nullptr;
  }
  const auto& table = kernels::table<kernels::MapKernels>();
  return dtype == DType::int8 ? &table.int8 : &table.uint8;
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
      narrowing_(narrowing),
      compute_bytes_(element_bytes(compute)) {
  const auto choose = [&]<class Stored, class T>(Stored, T) {
    load_ = load_row<Stored, T>;
    store_ = store_row<Stored, T>;
  };
  if (compute == compute_type(compute)) {
    with_stored_type(stored, [&](auto element) {
      with_compute_type(compute, [&](auto number) { choose(element, number); });
    });
  } else {
    STRIDEWISE_DCHECK(stored == compute && (compute == DType::int32 || compute_bytes_ == 1));
    compute == DType::int32 ? choose(int32_t{}, int32_t{}) : choose(uint8_t{}, uint8_t{});
  }
}

void RowConverter::load(Place first, int64_t stride, void* row, int64_t count) const {
  if (stride == 0 && compute_ == compute_type(compute_)) {
    load_(stored_, first, 0, row, 1);
    return with_compute_type(compute_, [&]<class T>(T) {
      std::fill_n(static_cast<T*>(row), count, T{*static_cast<T*>(row)});
    });
  }

  if (stride == 1 && compute_ == DType::float32) {
    auto* const floats = static_cast<float*>(row);
    if (stored_ == DType::float32) {
      std::memcpy(floats, first.address(sizeof(float)), count * sizeof(float));
      return;
    }
    if (is_half(stored_)) {
      return kernels::table<kernels::ConvertKernels>().widen(stored_, first.address(2), floats,
                                                             count);
    }
    if (const auto* bytes = byte_kernels(stored_)) {
      return bytes->widen(first.address(1), floats, count);
    }
    if (stored_ == DType::int32) {
      return kernels::table<kernels::MapKernels>().widen_words(first.address(4), floats, count);
    }
  }
  load_(stored_, first, stride, row, count);
}

void RowConverter::store(const void* row, Place first, int64_t stride, int64_t count) const {
  if (stride == 1 && compute_ == DType::float32) {
    const auto* const floats = static_cast<const float*>(row);
    if (stored_ == DType::float32) {
      std::memcpy(first.address(sizeof(float)), floats, count * sizeof(float));
      return;
    }
    if (is_half(stored_)) {
      return kernels::table<kernels::ConvertKernels>().narrow(stored_, floats, first.address(2),
                                                              count);
    }
    if (const auto* bytes = byte_kernels(stored_)) {
      return bytes->narrow(floats, first.address(1), count);
    }
  }
  store_(stored_, narrowing_, row, first, stride, count);
}

}  // namespace stridewise

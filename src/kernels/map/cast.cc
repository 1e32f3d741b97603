// Highway has few of these conversions, so they are plain loops that the compiler vectorises.

#include "kernels/map/cast.h"

#include <cstddef>
#include <limits>
#include <type_traits>

#include "kernels/simd/requantize.h"
#include "kernels/simd/vector_math.h"

namespace stridewise::kernels {
namespace {

// A bool as tensors hold it.
enum class Truth : uint8_t {};

template <class To, class From>
HWY_INLINE To saturated(From value) {
  using Limits = std::numeric_limits<To>;
  constexpr auto lowest = static_cast<From>(Limits::min());
  constexpr auto highest = static_cast<From>(Limits::max());
  const From bounded = HWY_MAX(__builtin_isnan(value) ? 0 : value, lowest);
  if constexpr (Limits::digits <= std::numeric_limits<From>::digits) {
    return static_cast<To>(HWY_MIN(bounded, highest));
  } else {
    // The highest has been rounded up, out of range.
    return bounded < highest ? static_cast<To>(bounded) : Limits::max();
  }
}

template <class To, class From>
HWY_INLINE To cast_one(From value) {
  if constexpr (std::is_same_v<From, Truth>) {
    return static_cast<To>(HWY_MIN(static_cast<uint8_t>(value), uint8_t{1}));
  } else if constexpr (std::is_same_v<To, Truth>) {
    return static_cast<Truth>(value != 0);
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return saturated<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

// Floats of one sign are in the order of their bits, so subtracting 1 steps towards zero.
HWY_INLINE uint32_t odd_bits(double value) {
  const auto nearest = static_cast<float>(value);
  const uint32_t went_up = __builtin_fabs(nearest) > __builtin_fabs(value) ? 1 : 0;
  return (__builtin_bit_cast(uint32_t, nearest) - went_up) | (nearest != value ? 1 : 0);
}

template <class To, class From, To (*Cast)(From) = cast_one<To, From>>
void cast_array(const void* __restrict source, void* __restrict destination, int64_t count) {
  for (int64_t index = 0; index < count; ++index) {
    From value;
    __builtin_memcpy(&value, static_cast<const std::byte*>(source) + index * sizeof(From),
                     sizeof(From));
    const To result = Cast(value);
    __builtin_memcpy(static_cast<std::byte*>(destination) + index * sizeof(To), &result,
                     sizeof(To));
  }
}

// Pictures and quantisers take this one, which the compiler makes twice as slow.
template <class Byte>
void floats_to_bytes(const void* numbers, void* destination, int64_t count) {
  const hn::Rebind<Byte, hn::ScalableTag<float>> bytes;
  const auto* const source = static_cast<const float*>(numbers);
  auto* const results = static_cast<Byte*>(destination);
  const auto whole_numbers = [](Floats x) STRIDEWISE_INLINE {
    return hn::Trunc(clamp(hn::IfThenZeroElse(hn::IsNaN(x), x), splat(hwy::LimitsMin<Byte>()),
                           splat(hwy::LimitsMax<Byte>())));
  };

  // Four vectors pack into one with fewer shuffles than each takes alone.
  const Requantizer packer({.lowest = hwy::LimitsMin<Byte>(), .highest = hwy::LimitsMax<Byte>()});
  int64_t done = 0;
  for (; done + vector_bytes <= count; done += vector_bytes) {
    const auto part = [&](int index) STRIDEWISE_INLINE {
      return nearest_integers(
          whole_numbers(hn::LoadU(floats, source + done + index * float_lanes)));
    };
    store_bytes(join_blocks<1>(packer.pack(part(0), part(1), part(2), part(3))), uint8s,
                reinterpret_cast<std::byte*>(results + done));
  }
  for_each_vector(count - done, [&](auto place) STRIDEWISE_INLINE {
    const Floats values = whole_numbers(place.load(floats, source + done));
    place.store(hn::DemoteTo(bytes, nearest_integers(values)), bytes, results + done);
  });
}

template <class Body>
HWY_INLINE CastKernel with_cast_type(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::boolean:
      return body(Truth{});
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
      return body(int64_t{});
    case DType::uint64:
      return body(uint64_t{});
    case DType::float32:
      return body(float{});
    case DType::float64:
      return body(double{});
    default:
      return nullptr;
  }
}

CastKernel find_cast(DType from, DType to) {
  if (from == DType::float32 && (to == DType::int8 || to == DType::uint8)) {
    return to == DType::int8 ? floats_to_bytes<int8_t> : floats_to_bytes<uint8_t>;
  }
  return with_cast_type(from, [&]<class From>(From) {
    return with_cast_type(to, []<class To>(To) -> CastKernel { return cast_array<To, From>; });
  });
}

}  // namespace

template <>
const CastKernels& CastKernels::compiled_for<this_isa>() {
  static constexpr CastKernels table = {find_cast, cast_array<uint32_t, double, odd_bits>};
  return table;
}

}  // namespace stridewise::kernels

#include "kernels/map/doubles.h"

#include <cmath>

#include "kernels/map/activation.h"
#include "kernels/simd/float_vectors.h"
#include "kernels/simd/pieces.h"

// After the target has been chosen.
#include <hwy/contrib/math/math-inl.h>

namespace stridewise::kernels {
namespace {

// As many lanes of `T` as a vector has of float64.
template <class T>
using BesideDoubles = hn::Rebind<T, hn::ScalableTag<double>>;

// Stores `convert(vector)` for each vector of a row, whose last lanes meet the same instructions.
template <class From, class To, class Convert>
HWY_INLINE void convert_row(const void* source, void* destination, int64_t count,
                            const Convert& convert) {
  for_each_piece(doubles, count,
                 [&]<class D, bool IsWhole>(Piece<D, IsWhole> piece) STRIDEWISE_INLINE {
                   const Piece<BesideDoubles<From>, IsWhole> from = {piece.start, piece.count};
                   const Piece<BesideDoubles<To>, IsWhole> to = {piece.start, piece.count};
                   to.store(convert(from.load(static_cast<const From*>(source))),
                            static_cast<To*>(destination));
                 });
}

// For uint32 and uint64, which are rare and have no vector conversion before AVX-512.
template <class From, class To, class Convert>
HWY_INLINE void convert_singly(const void* source, void* destination, int64_t count,
                               const Convert& convert) {
  for (int64_t index = 0; index < count; ++index) {
    From value;
    __builtin_memcpy(&value, static_cast<const From*>(source) + index, sizeof(value));
    const To result = convert(value);
    __builtin_memcpy(static_cast<To*>(destination) + index, &result, sizeof(result));
  }
}

template <class T>
void widen_row(const std::byte* source, double* destination, int64_t count) {
  if constexpr (sizeof(T) >= 4 && std::is_unsigned_v<T>) {
    convert_singly<T, double>(source, destination, count,
                              [](T value) { return static_cast<double>(value); });
  } else {
    convert_row<T, double>(source, destination, count, [](auto value) STRIDEWISE_INLINE {
      if constexpr (sizeof(T) == 8) {
        return hn::ConvertTo(doubles, value);
      } else if constexpr (sizeof(T) == 4) {
        return hn::PromoteTo(doubles, value);
      } else {
        return hn::PromoteTo(doubles, hn::PromoteTo(BesideDoubles<int32_t>(), value));
      }
    });
  }
}

void widen_to_doubles(DType dtype, const std::byte* source, double* destination, int64_t count) {
  switch (dtype) {
    case DType::boolean:
    case DType::uint8:
      return widen_row<uint8_t>(source, destination, count);
    case DType::int8:
      return widen_row<int8_t>(source, destination, count);
    case DType::uint16:
      return widen_row<uint16_t>(source, destination, count);
    case DType::int16:
      return widen_row<int16_t>(source, destination, count);
    case DType::uint32:
      return widen_row<uint32_t>(source, destination, count);
    case DType::int32:
      return widen_row<int32_t>(source, destination, count);
    case DType::uint64:
      return widen_row<uint64_t>(source, destination, count);
    case DType::int64:
      return widen_row<int64_t>(source, destination, count);
    default:
      return widen_row<float>(source, destination, count);
  }
}

// Processors differ in what they make of a number that does not fit, so none reaches them.
HWY_INLINE Doubles within_or_lowest(Doubles value, double limit) {
  const Doubles bound = hn::Set(doubles, limit);
  return hn::IfThenElse(hn::Abs(value) < bound, value, hn::Neg(bound));
}

HWY_INLINE auto whole_int32(Doubles value) {
  return hn::DemoteTo(BesideDoubles<int32_t>(), within_or_lowest(value, 0x1p31));
}

// Narrowing saturates, so the high bits go first.
template <class Unsigned>
HWY_INLINE auto wrapped_to(Doubles value) {
  const auto low_bits = hn::Set(BesideDoubles<int32_t>(), hwy::LimitsMax<Unsigned>());
  return hn::DemoteTo(BesideDoubles<Unsigned>(), hn::And(whole_int32(value), low_bits));
}

HWY_INLINE uint32_t whole_uint32(double value) {
  return static_cast<uint32_t>(std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : 0);
}

HWY_INLINE uint64_t whole_uint64(double value) {
  const uint64_t magnitude = std::abs(value) < 0x1p64 ? static_cast<uint64_t>(std::abs(value)) : 0;
  return value < 0 ? 0 - magnitude : magnitude;
}

void cast_doubles(DType dtype, const double* source, std::byte* destination, int64_t count) {
  const auto in_vectors = [&]<class To>(To, const auto& convert) STRIDEWISE_INLINE {
    convert_row<double, To>(source, destination, count, convert);
  };
  switch (dtype) {
    case DType::boolean:
      return in_vectors(uint8_t{}, [](Doubles value) STRIDEWISE_INLINE {
        return hn::Min(wrapped_to<uint8_t>(value), hn::Set(BesideDoubles<uint8_t>(), 1));
      });
    case DType::int8:
    case DType::uint8:
      return in_vectors(uint8_t{},
                        [](Doubles value) STRIDEWISE_INLINE { return wrapped_to<uint8_t>(value); });
    case DType::int16:
    case DType::uint16:
      return in_vectors(
          uint16_t{}, [](Doubles value) STRIDEWISE_INLINE { return wrapped_to<uint16_t>(value); });
    case DType::int32:
      return in_vectors(int32_t{},
                        [](Doubles value) STRIDEWISE_INLINE { return whole_int32(value); });
    case DType::uint32:
      return convert_singly<double, uint32_t>(source, destination, count, whole_uint32);
    case DType::int64:
      return in_vectors(int64_t{}, [](Doubles value) STRIDEWISE_INLINE {
        return hn::ConvertTo(BesideDoubles<int64_t>(), within_or_lowest(value, 0x1p63));
      });
    case DType::uint64:
      return convert_singly<double, uint64_t>(source, destination, count, whole_uint64);
    default:
      return in_vectors(float{}, [](Doubles value) STRIDEWISE_INLINE {
        return hn::DemoteTo(BesideDoubles<float>(), value);
      });
  }
}

void activate_doubles(const Activation& activation, double* values, int64_t count) {
  if (activation.kind != Activation::Kind::clip) {
    const auto formula = ActivationKernels::compiled_for<this_isa>().evaluate;
    for (int64_t index = 0; index < count; ++index) {
      values[index] = formula(activation, values[index]);
    }
    return;
  }

  const Doubles lowest = hn::Set(doubles, activation.alpha);
  const Doubles highest = hn::Set(doubles, activation.beta);
  convert_row<double, double>(values, values, count, [&](Doubles x) STRIDEWISE_INLINE {
    const Doubles raised = hn::IfThenElse(x < lowest, lowest, x);
    return hn::IfThenElse(raised > highest, highest, raised);
  });
}

template <class Function>
constexpr MapKernel of_doubles(Function /*function*/) {
  return [](const MapRows& rows) {
    convert_row<double, double>(rows.inputs[0], rows.output, rows.count, Function());
  };
}

}  // namespace

template <>
const DoubleMapKernels& DoubleMapKernels::compiled_for<this_isa>() {
  static constexpr DoubleMapKernels table = {
      .widen = widen_to_doubles,
      .cast = cast_doubles,
      .activate = activate_doubles,
      .tanh = of_doubles([](Doubles x) STRIDEWISE_INLINE {
        return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(doubles, x));
      }),
      .floor = of_doubles([](Doubles x) STRIDEWISE_INLINE { return hn::Floor(x); }),
      .ceil = of_doubles([](Doubles x) STRIDEWISE_INLINE { return hn::Ceil(x); }),
      .round = of_doubles([](Doubles x) STRIDEWISE_INLINE { return hn::Round(x); }),
  };
  return table;
}

}  // namespace stridewise::kernels

#include "kernels/map/quantized.h"

#include <cstring>

#include "kernels/map/rows.h"
#include "kernels/simd/requantize.h"
#include "kernels/simd/vector_math.h"

namespace stridewise::kernels {
namespace {

// A product with the reciprocal would move ties. One correction by its exact remainder gives the
// rounded quotient (Brisebarre, Muller and Raina, 2004), in a fraction of a division's time.
class ScaleDivider {
 public:
  HWY_INLINE explicit ScaleDivider(float scale)
      : scale_(splat(scale)), reciprocal_(splat(1 / scale)) {}

  // For a quotient that is finite.
  HWY_INLINE Floats operator()(Floats x) const {
    if constexpr (HWY_NATIVE_FMA) {
      const Floats guess = hn::Mul(x, reciprocal_);
      return hn::MulAdd(hn::NegMulAdd(guess, scale_, x), reciprocal_, guess);
    } else {
      return hn::Div(x, scale_);
    }
  }

 private:
  Floats scale_;
  Floats reciprocal_;
};

// From real values to their distances from the zero point, in steps that are not yet rounded.
class StepCounter {
 public:
  HWY_INLINE StepCounter(float scale, float zero_point, float lowest)
      : divide_(scale),
        lowest_(splat((lowest - zero_point) * scale)),
        highest_(splat((lowest + 255 - zero_point) * scale)),
        for_nan_(splat(-zero_point * scale)) {}

  HWY_INLINE Floats operator()(Floats x) const {
    return divide_(hn::IfThenElse(hn::IsNaN(x), for_nan_, hn::Min(hn::Max(x, lowest_), highest_)));
  }

 private:
  ScaleDivider divide_;
  Floats lowest_;
  Floats highest_;
  Floats for_nan_;
};

HWY_INLINE Requantizer saturating_to(const ByteCodec& codec) {
  const int32_t least = codec.is_signed ? -128 : 0;
  return Requantizer({.zero_point = codec.zero_point, .lowest = least, .highest = least + 255});
}

// `steps(part)` gives each quarter of a vector of bytes.
template <class Steps>
HWY_INLINE Bytes pack_steps(const Requantizer& requantizer, const Steps& steps) {
  return join_blocks<1>(requantizer.pack(nearest_integers(steps(0)), nearest_integers(steps(1)),
                                         nearest_integers(steps(2)), nearest_integers(steps(3))));
}

// For a row of bytes that fills half a vector or more. Its last piece steps back to overlap the
// others, and is computed first because the result may replace an operand.
template <class Compute>
HWY_INLINE void cover_bytes(const ByteRows& row, const Compute& compute) {
  if (row.length >= vector_bytes) {
    const int64_t last = row.length - vector_bytes;
    const Bytes end = compute(row.first + last, row.second + last);
    for (int64_t start = 0; start < last; start += vector_bytes) {
      store_bytes(compute(row.first + start, row.second + start), uint8s, row.result + start);
    }
    store_bytes(end, uint8s, row.result + last);
    return;
  }

  const hn::Half<hn::ScalableTag<uint8_t>> half;
  const int64_t last = row.length - vector_bytes / 2;
  HWY_ALIGN std::byte joined[2][vector_bytes];
  const auto join = [&](const std::byte* source, std::byte* both) STRIDEWISE_INLINE {
    store_bytes(hn::Combine(uint8s, load_bytes(half, source + last), load_bytes(half, source)),
                uint8s, both);
    return both;
  };
  const Bytes results = compute(join(row.first, joined[0]), join(row.second, joined[1]));
  store_bytes(hn::LowerHalf(half, results), half, row.result);
  store_bytes(hn::UpperHalf(half, results), half, row.result + last);
}

// Calls `compute(first, second)` for each vector of results. Operands have `Width` bytes an
// element. The ends of rows that cannot be covered pass through a copy.
template <int Width, class Compute>
HWY_INLINE void for_each_byte_vector(const ByteRows& given, const Compute& compute) {
  ByteRows rows = given;
  const int64_t whole = rows.length & -vector_bytes;
  const int64_t rest = rows.length - whole;
  for (; rows.rows > 0; --rows.rows) {
    if (Width == 1 && rest > 0 && rows.length >= vector_bytes / 2) {
      cover_bytes(rows, compute);
    } else {
      for (int64_t start = 0; start < whole; start += vector_bytes) {
        store_bytes(compute(rows.first + start * Width, rows.second + start * Width), uint8s,
                    rows.result + start);
      }
      if (rest > 0) {
        HWY_ALIGN std::byte ends[2][vector_bytes * Width];
        for (int64_t start = 0; start < vector_bytes * Width; start += vector_bytes) {
          const int64_t count = HWY_MIN(HWY_MAX(rest * Width - start, 0), vector_bytes);
          const auto end_of = [&](const std::byte* row) STRIDEWISE_INLINE {
            return load_first(uint8s, reinterpret_cast<const uint8_t*>(row) + whole * Width + start,
                              count);
          };
          store_bytes(end_of(rows.first), uint8s, ends[0] + start);
          store_bytes(end_of(rows.second), uint8s, ends[1] + start);
        }
        store_leading<vector_bytes>(compute(ends[0], ends[1]), rows.result + whole, rest);
      }
    }
    rows.result += rows.strides[0];
    rows.first += rows.strides[1];
    rows.second += rows.strides[2];
  }
}

void quantize_row(const ByteCodec& codec, const std::byte* reals, std::byte* elements,
                  int64_t count) {
  const StepCounter steps(codec.scale, codec.zero_point, codec.is_signed ? -128 : 0);
  const Requantizer requantizer = saturating_to(codec);
  for_each_byte_vector<sizeof(float)>(
      {elements, reals, reals, {}, 1, count},
      [&](const std::byte* source, const std::byte* /*second*/) STRIDEWISE_INLINE {
        return pack_steps(requantizer, [&](int part) STRIDEWISE_INLINE {
          return steps(load_bytes(floats, source + part * vector_bytes));
        });
      });
}

void dequantize_row(const ByteCodec& codec, const std::byte* elements, std::byte* reals,
                    int64_t count) {
  const Dequantizer dequantize(codec);
  int64_t start = 0;
  for (; start + float_lanes <= count; start += float_lanes) {
    store_bytes(dequantize(elements + start), floats, reals + start * sizeof(float));
  }
  if (start < count) {
    std::byte rest[float_lanes] = {};
    std::memcpy(rest, elements + start, count - start);
    store_leading<vector_bytes>(hn::BitCast(uint8s, dequantize(rest)),
                                reals + start * sizeof(float), (count - start) * sizeof(float));
  }
}

void quantize_floats(const MapRows& rows) {
  const auto [scale, zero_point, lowest] = rows.constants;
  const StepCounter steps(scale, zero_point, lowest);
  const Floats shift = splat(rounding_shift);
  const Floats unshift = splat(static_cast<float>(rounding_shift - zero_point));
  map_floats(
      static_cast<const float*>(rows.inputs[0]), static_cast<float*>(rows.output), rows.count,
      [&](Floats x) STRIDEWISE_INLINE { return hn::Sub(hn::Add(steps(x), shift), unshift); });
}

HWY_INLINE Floats dequantize_floats(Floats x, const Constants& constants) {
  return hn::Mul(hn::Sub(x, constants.beta), constants.alpha);
}

std::array<float, 2> find_range(const float* values, int64_t count) {
  Floats lowest = splat(0);
  Floats highest = splat(0);
  Integers magnitudes = hn::Zero(integers);
  for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
    const Floats x = place.load(floats, values);
    lowest = hn::Min(lowest, x);
    highest = hn::Max(highest, x);
    magnitudes = hn::Max(magnitudes, hn::BitCast(integers, hn::Abs(x)));
  });

  // Less their signs, floats are in the order of their bits, with NaN last.
  const float peak = hn::GetLane(hn::BitCast(floats, hn::MaxOfLanes(integers, magnitudes)));
  if (__builtin_isnan(peak)) {
    return {peak, peak};
  }
  return {hn::GetLane(hn::MinOfLanes(floats, lowest)),
          hn::GetLane(hn::MaxOfLanes(floats, highest))};
}

// The real values of a vector of bytes, in the order that `Requantizer::pack` undoes. Under the
// exponent of 2^23, a byte is a float already.
class BlockDequantizer {
 public:
  HWY_INLINE explicit BlockDequantizer(const ByteCodec& codec)
      : flip_(hn::Set(uint8s, codec.is_signed ? 0x80 : 0)),
        zero_(splat(0x1p23F + codec.zero_point + (codec.is_signed ? 0x80 : 0))),
        scale_(splat(codec.scale)) {}

  HWY_INLINE void operator()(const std::byte* source, Floats (&reals)[4]) const {
    const Bytes bytes = hn::Xor(load_bytes(uint8s, source), flip_);
    const Shorts exponent = hn::Set(int16s, 0x4B00);
    unroll<2>([&](int half) STRIDEWISE_INLINE {
      const Shorts widened =
          hn::BitCast(int16s, half == 0 ? hn::InterleaveLower(uint8s, bytes, hn::Zero(uint8s))
                                        : hn::InterleaveUpper(uint8s, bytes, hn::Zero(uint8s)));
      reals[2 * half] = real_of(hn::InterleaveLower(int16s, widened, exponent));
      reals[2 * half + 1] = real_of(hn::InterleaveUpper(int16s, widened, exponent));
    });
  }

 private:
  HWY_INLINE Floats real_of(Shorts bits) const {
    return hn::Mul(hn::Sub(hn::BitCast(floats, bits), zero_), scale_);
  }

  Bytes flip_;
  Floats zero_;
  Floats scale_;
};

// A factor is two digits of base 256. A byte in the upper half of an int16 meets the high one.
void add_in_fixed_point(const QuantizedArithmetic& rule, const ByteRows& rows) {
  const FixedPointSum sum = *rule.fixed_point;
  const auto digits = [&](int shift, int32_t mask) STRIDEWISE_INLINE {
    const auto [first, second] = sum.factors;
    return hn::Set(int32s, (first >> shift & mask) | (second >> shift & mask) << 16);
  };
  const Words high = digits(8, 0x7FFF);
  const Words low = digits(0, 0xFF);
  const Words offset = hn::Set(int32s, sum.offset);
  const Bytes flip_first = hn::Set(uint8s, rule.first.is_signed ? 0 : 0x80);
  const Bytes flip_second = hn::Set(uint8s, rule.second.is_signed ? 0 : 0x80);
  const Bytes lowest = hn::Set(uint8s, static_cast<uint8_t>(sum.lowest));
  const Bytes span = hn::Set(uint8s, static_cast<uint8_t>(sum.span));

  const auto add = [&](Bytes raised) STRIDEWISE_INLINE {
    const Shorts plain = hn::ShiftRight<8>(hn::BitCast(int16s, raised));
    const Words total = add_pairs(add_pairs(offset, hn::BitCast(int32s, plain), low),
                                  hn::BitCast(int32s, raised), high);
    return hn::ShiftRightSame(total, sum.shift);
  };
  const auto add_half = [&](Bytes pairs) STRIDEWISE_INLINE {
    return pack_blocks(add(hn::InterleaveLower(uint8s, hn::Zero(uint8s), pairs)),
                       add(hn::InterleaveUpper(uint8s, hn::Zero(uint8s), pairs)));
  };
  for_each_byte_vector<1>(
      rows, [&](const std::byte* first, const std::byte* second) STRIDEWISE_INLINE {
        const Bytes x = hn::Xor(load_bytes(uint8s, first), flip_first);
        const Bytes y = hn::Xor(load_bytes(uint8s, second), flip_second);
        const Bytes steps = pack_blocks(add_half(hn::InterleaveLower(uint8s, x, y)),
                                        add_half(hn::InterleaveUpper(uint8s, x, y)));
        return hn::Add(hn::Min(steps, span), lowest);
      });
}

void combine_rows(const QuantizedArithmetic& rule, const ByteRows& rows) {
  if (rule.fixed_point) {
    return add_in_fixed_point(rule, rows);
  }
  const BlockDequantizer dequantize_first(rule.first);
  const BlockDequantizer dequantize_second(rule.second);
  const ScaleDivider divide(rule.result.scale);

  // Quantising is monotonic, so the clip only narrows the range that it saturates to.
  const float scale = rule.result.scale;
  const int32_t zero_point = rule.result.zero_point;
  const int32_t least = rule.result.is_signed ? -128 : 0;
  const auto quantized = [&](float real) {
    const float steps =
        HWY_MIN(HWY_MAX(real / scale, least - zero_point), least + 255 - zero_point);
    return static_cast<int32_t>(__builtin_nearbyintf(steps)) + zero_point;
  };
  const int32_t highest = quantized(rule.highest);
  const Requantizer requantizer(
      {.zero_point = zero_point, .lowest = quantized(rule.lowest), .highest = highest});
  const Floats ceiling = splat((highest - zero_point) * scale);

  const auto map = [&](const auto& combine) STRIDEWISE_INLINE {
    for_each_byte_vector<1>(rows, [&](const std::byte* first,
                                      const std::byte* second) STRIDEWISE_INLINE {
      Floats reals[2][4];
      dequantize_first(first, reals[0]);
      dequantize_second(second, reals[1]);
      const auto steps = [&](int part) STRIDEWISE_INLINE {
        return nearest_integers(divide(hn::Min(combine(reals[0][part], reals[1][part]), ceiling)));
      };
      return requantizer.pack(steps(0), steps(1), steps(2), steps(3));
    });
  };
  if (rule.multiplies) {
    // The quotient of a product could overflow downwards too.
    const Floats floor = splat(-256 * scale);
    map([&](Floats x, Floats y) STRIDEWISE_INLINE { return hn::Max(hn::Mul(x, y), floor); });
  } else {
    map([](Floats x, Floats y) STRIDEWISE_INLINE { return hn::Add(x, y); });
  }
}

// A shuffle looks up the low four bits, and gives zero where the top one is set. So `lower` finds
// only entries from the table's first half, and `upper` only from its second. Each of the other
// three bits chooses between two such results.
template <int Blocks>
HWY_INLINE Bytes look_up_among(const Bytes* blocks, Bytes indices, Bytes lower, Bytes upper) {
  if constexpr (Blocks == 1) {
    return hn::Or(hn::TableLookupBytesOr0(blocks[0], lower),
                  hn::TableLookupBytesOr0(blocks[8], upper));
  } else {
    constexpr int half = Blocks / 2 * block_bytes;
    return hn::IfThenElse(hn::TestBit(indices, hn::Set(uint8s, half)),
                          look_up_among<Blocks / 2>(blocks + Blocks / 2, indices, lower, upper),
                          look_up_among<Blocks / 2>(blocks, indices, lower, upper));
  }
}

void look_up_by_shuffles(const ByteTable& table, const ByteRows& rows) {
  Bytes blocks[16];
  unroll<16>([&](int block) STRIDEWISE_INLINE {
    blocks[block] = hn::LoadDup128(uint8s, table.data() + block * block_bytes);
  });
  for_each_byte_vector<1>(
      rows, [&](const std::byte* first, const std::byte* /*second*/) STRIDEWISE_INLINE {
        const Bytes indices = load_bytes(uint8s, first);
        const Bytes lower = hn::And(indices, hn::Set(uint8s, 0x8F));
        return look_up_among<8>(blocks, indices, lower, hn::Xor(lower, hn::Set(uint8s, 0x80)));
      });
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
// As assembly, it needs no compiler flag that would let the instruction appear elsewhere.
void look_up_by_permutes(const ByteTable& table, const ByteRows& rows) {
  Bytes quarters[4];
  unroll<4>([&](int part) STRIDEWISE_INLINE {
    quarters[part] = hn::LoadU(uint8s, table.data() + part * vector_bytes);
  });
  for_each_byte_vector<1>(
      rows, [&](const std::byte* first, const std::byte* /*second*/) STRIDEWISE_INLINE {
        const Bytes indices = load_bytes(uint8s, first);
        const auto in_half = [&](int half) STRIDEWISE_INLINE {
          Bytes found = indices;
          asm("vpermi2b %2, %1, %0"
              : "+v"(found.raw)
              : "v"(quarters[2 * half].raw), "v"(quarters[2 * half + 1].raw));
          return found;
        };
        return hn::IfThenElse(hn::TestBit(indices, hn::Set(uint8s, 0x80)), in_half(1), in_half(0));
      });
}
#else
constexpr auto look_up_by_permutes = look_up_by_shuffles;
#endif

}  // namespace

template <>
const QuantizedKernels& QuantizedKernels::compiled_for<this_isa>() {
  static constexpr QuantizedKernels table = {
      .quantize = quantize_row,
      .dequantize = dequantize_row,
      .quantize_floats = kernels::quantize_floats,
      .dequantize_floats = unary<kernels::dequantize_floats>,
      .find_range = kernels::find_range,
      .arithmetic = combine_rows,
      .look_up = look_up_by_shuffles,
      .look_up_by_permutes = kernels::look_up_by_permutes,
  };
  return table;
}

}  // namespace stridewise::kernels

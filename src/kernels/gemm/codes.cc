#include "kernels/gemm/codes.h"

#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

// Weights stream from memory, and the hardware's prefetcher stops at the end of each page.
constexpr int64_t code_bytes_ahead = 2048;

// Writes a run's halves of bytes as int8. Flipping the sign bit and subtracting it extends it.
HWY_INLINE void spread_halves(const std::byte* packed, std::byte* spread) {
  const hn::Full128<uint8_t> block;
  const auto pairs = hn::Xor(load_bytes(block, packed), hn::Set(block, 0x88));
  const auto low = hn::Sub(hn::And(pairs, hn::Set(block, 15)), hn::Set(block, 8));
  const auto high = hn::Sub(hn::ShiftRight<4>(pairs), hn::Set(block, 8));
  store_bytes(hn::InterleaveLower(block, low, high), block, spread);
  store_bytes(hn::InterleaveUpper(block, low, high), block, spread + block_bytes);
}

template <int Bits, bool SharesScales, bool HasOffsets>
HWY_INLINE void widen_runs_as(const CodeRuns given) {
  const hn::Rebind<int8_t, hn::ScalableTag<float>> bytes;
  for (int64_t run = 0; run < given.runs; ++run) {
    const std::byte* codes = given.codes + run * (code_run * Bits / 8);
    __builtin_prefetch(codes + code_bytes_ahead);
    std::byte spread[code_run];
    if constexpr (Bits == 4) {
      spread_halves(codes, spread);
      codes = spread;
    }

    const float run_scale = SharesScales ? given.scales[run] : 0;
    repeat<code_run / float_lanes>([&](int vector) STRIDEWISE_INLINE {
      const int64_t start = run * code_run + vector * float_lanes;
      Floats value = hn::ConvertTo(
          floats, hn::PromoteTo(integers, load_bytes(bytes, codes + vector * float_lanes)));
      if constexpr (HasOffsets) {
        value =
            value + (SharesScales ? splat(given.offsets[run]) : load_lanes(given.offsets + start));
      }
      store_lanes(value * (SharesScales ? splat(run_scale) : load_lanes(given.scales + start)),
                  given.out + start);
    });
  }
}

template <int Bits>
void widen_runs(const CodeRuns& given) {
  if (given.offsets != nullptr) {
    given.shares_scales ? widen_runs_as<Bits, true, true>(given)
                        : widen_runs_as<Bits, false, true>(given);
  } else {
    given.shares_scales ? widen_runs_as<Bits, true, false>(given)
                        : widen_runs_as<Bits, false, false>(given);
  }
}

}  // namespace

template <>
const CodeKernels& CodeKernels::compiled_for<this_isa>() {
  static constexpr CodeKernels table = {.int8 = widen_runs<8>, .int4 = widen_runs<4>};
  return table;
}

}  // namespace stridewise::kernels

// What kernels that keep a tile of sums in registers have in common.

#pragma once

#include "kernels/epilogue.h"
#include "kernels/map/activation.h"
#include "kernels/simd/rounding.h"
#include "kernels/simd/vector_math.h"

namespace stridewise::kernels {
namespace {

/// Calls `body` with `value`, which is from 1 to `Max`, as a constant.
template <int Max, class Body>
HWY_INLINE void with_constant(int64_t value, const Body& body) {
  if constexpr (Max > 1) {
    if (value < Max) {
      with_constant<Max - 1>(value, body);
      return;
    }
  }
  body(std::integral_constant<int, Max>());
}

/// Cuts `count` into tiles of at most `Max`. The last two share what is left, because a tile of one
/// or two has too few sums to hide the latency.
template <int Max, class Body>
HWY_INLINE void for_each_tile(int64_t count, const Body& body) {
  for (int64_t first = 0; first < count;) {
    const int64_t left = count - first;
    const int64_t size = left <= Max ? left : left < Max + Max / 2 + 1 ? (left + 1) / 2 : Max;
    with_constant<Max>(size, [&](auto constant) STRIDEWISE_INLINE { body(first, constant); });
    first += size;
  }
}

/// The same tiles, as `body(first, tiles, size)`. All the full ones but the last come in one call.
template <int Max, class Body>
HWY_INLINE void for_each_run_of_tiles(int64_t count, const Body& body) {
  const int64_t full = HWY_MAX(count / Max - 1, 0);
  if (full > 0) {
    body(0, full, std::integral_constant<int, Max>());
  }
  for_each_tile<Max>(count - full * Max, [&](int64_t first, auto size) STRIDEWISE_INLINE {
    body(full * Max + first, 1, size);
  });
}

/// Like `unroll`, where the index need not be a constant expression. It compiles much faster.
template <int Count, class Body>
HWY_INLINE void repeat(const Body& body) {
#pragma GCC unroll 32
  for (int index = 0; index < Count; ++index) {
    body(index);
  }
}

/// The widest panel of filters, in vectors. Six rows of so many sums, their weights and one input
/// fill the registers.
inline constexpr int panel_vectors = vector_registers / 8;

/// How many steps a tile's loop takes per turn. A core that two threads share runs out of decoders
/// before it runs out of FMA units, so even the counting shows.
inline constexpr int steps_per_turn = 4;

/// Calls `body` with each of `count` offsets, and does so in turns if `Unrolls`.
template <bool Unrolls, class Body>
HWY_INLINE void for_each_step(const int64_t* offset, int64_t count, const Body& body) {
  const int64_t* const end = offset + count;
  if constexpr (Unrolls) {
    const int64_t* const last = offset + (count & -steps_per_turn);
    for (; offset != last; offset += steps_per_turn) {
      repeat<steps_per_turn>([&](int step) STRIDEWISE_INLINE { body(offset[step]); });
    }
  }
  for (; offset != end; ++offset) {
    body(*offset);
  }
}

/// Keeps a pointer in a register of its own. The compiler would otherwise rewrite the addresses
/// that come from it, with additions that take ports from the FMAs.
template <class T>
HWY_INLINE T* pinned(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

/// A multiply-add that leaves the sum in its register. Given the choice, the compiler lets sums
/// wander through an unrolled loop, and with 16 registers it ends up spilling one.
HWY_INLINE Floats add_product(Floats first, Floats second, Floats sum) {
#if HWY_TARGET == HWY_AVX2
  asm("vfmadd231ps %2, %1, %0" : "+x"(sum.raw) : "x"(first.raw), "x"(second.raw));
  return sum;
#else
  return hn::MulAdd(first, second, sum);
#endif
}

/// The first `count` lanes, or all if there are more.
HWY_INLINE Floats load_lanes(const float* source, int64_t count = float_lanes) {
  return count >= float_lanes ? hn::LoadU(floats, source) : load_first(floats, source, count);
}

/// For a kernel that reads many pixels' channels a vector at a time. Those are too many streams for
/// the hardware's prefetchers, so it fetches each pixel's next cache line itself.
HWY_INLINE Floats load_channels(const float* source) {
  if constexpr (HWY_TARGET == HWY_AVX2) {
    __builtin_prefetch(source + 2 * float_lanes);
  }
  return load_lanes(source);
}

HWY_INLINE void store_lanes(Floats value, float* destination, int64_t count = float_lanes) {
  count >= float_lanes ? hn::StoreU(value, floats, destination)
                       : store_first(value, floats, destination, count);
}

/// Only for a result whose epilogue `rounds`.
HWY_INLINE void store_lanes(Floats value, uint16_t* destination, int64_t count = float_lanes) {
  store_bfloat16(value, destination, count);
}

template <int Count>
HWY_INLINE void prefetch_strided(const float* first, int64_t stride) {
  repeat<Count>([&](int /*index*/) STRIDEWISE_INLINE {
    __builtin_prefetch(first);
    first = pinned(first + stride);
  });
}

/// A clip or a hard swish happens in the registers. Other activations need many, and would be a lot
/// of code in every tile, so the sums visit the stack.
template <int Count>
HWY_INLINE void activate(Floats (&sums)[Count], const Activation& activation) {
  const auto map = [&](const auto& function) STRIDEWISE_INLINE {
    repeat<Count>([&](int index) STRIDEWISE_INLINE { sums[index] = function(sums[index]); });
  };
  const auto* const ramp = activation.kind == Activation::Kind::formula && activation.formula->ramp
                               ? &*activation.formula->ramp
                               : nullptr;

  if (activation.kind == Activation::Kind::clip) {
    map([lowest = splat(activation.alpha), highest = splat(activation.beta)](Floats x)
            STRIDEWISE_INLINE { return clamp(x, lowest, highest); });
  } else if (activation.kind == Activation::Kind::hard_swish || ramp != nullptr) {
    if (ramp == nullptr || ramp->is_hard_swish) {
      map([](Floats x) STRIDEWISE_INLINE { return hard_swish(x); });
    } else {
      map([](Floats x) STRIDEWISE_INLINE { return at_least(x, splat(0)); });
    }
    if (ramp != nullptr) {
      map([scale = splat(ramp->scale), shift = splat(ramp->shift)](Floats x)
              STRIDEWISE_INLINE { return hn::MulAdd(x, scale, shift); });
    }
  } else if (activation.kind != Activation::Kind::none) {
    HWY_ALIGN float values[Count * float_lanes];
    repeat<Count>([&](int index) STRIDEWISE_INLINE {
      store_lanes(sums[index], values + index * float_lanes);
    });
    ActivationKernels::compiled_for<this_isa>().apply(activation, values, values,
                                                      Count * float_lanes);
    repeat<Count>([&](int index) STRIDEWISE_INLINE {
      sums[index] = load_lanes(values + index * float_lanes);
    });
  }
}

/// Activates the sums, and calls `add(residual)` before or after that if there is one.
template <int Count, class Add>
HWY_INLINE void with_epilogue(Floats (&sums)[Count], const Epilogue& epilogue, const Add& add) {
  if (const float* residual = epilogue.early_residual()) {
    add(residual);
  }
  activate(sums, epilogue.activation);
  if (const float* residual = epilogue.late_residual(); HWY_UNLIKELY(residual != nullptr)) {
    add(residual);
  }
}

}  // namespace
}  // namespace stridewise::kernels

// The integer kernels for filters that read few channels. Part of gemm/integer.cc.
//
// All take bytes and broadcast no input from memory, so a vector of input serves four vectors of
// sums.

#pragma once

#include "kernels/gemm/integer_dense.h"

namespace stridewise::kernels {
namespace {

// Two ways to multiply words of four bytes. `weights(index)` gives a step's words of weights, and
// `add_shifted` applies their first three bytes to the input's last three.

struct WidenedQuads {
  static constexpr int weight_words = 2;

  template <class Weights>
  static HWY_INLINE Words add(Words sums, Words input, const Weights& weights) {
    const hn::ScalableTag<uint16_t> pairs;
    const Words even = hn::And(input, hn::Set(int32s, 0x00FF00FF));
    const Words odd = hn::BitCast(int32s, hn::ShiftRight<8>(hn::BitCast(pairs, input)));
    return add_pairs(add_pairs(sums, even, weights(0)), odd, weights(1));
  }

  template <class Weights>
  static HWY_INLINE Words add_shifted(Words sums, Words input, const Weights& weights) {
    return add(sums, input, [&](int word) STRIDEWISE_INLINE {
      return word == 0 ? hn::ShiftLeft<16>(weights(1)) : weights(0);
    });
  }
};

#if defined(STRIDEWISE_DOT_PRODUCTS)
struct DotQuads {
  static constexpr int weight_words = 1;

  template <class Weights>
  static HWY_INLINE Words add(Words sums, Words input, const Weights& weights) {
    return dot_quads(sums, input, weights(0));
  }

  template <class Weights>
  static HWY_INLINE Words add_shifted(Words sums, Words input, const Weights& weights) {
    return dot_quads(sums, input, hn::ShiftLeft<8>(weights(0)));
  }
};
#endif

/// The words of one load start four pixels apart, and those of a load two bytes on lie between
/// them. Shifting the weights reaches the odd pixels, so the input needs no shuffling. Only the
/// results do.
template <class Quads, int Stride>
void across_pixels(const IntegerPanel& shared) {
  STRIDEWISE_DCHECK(shared.depth > 0 && shared.window_sums == nullptr);
  constexpr int phases = 4 / Stride;
  static constexpr auto order = [] {
    std::array<uint8_t, block_bytes> bytes{};
    for (int byte = 0; byte < block_bytes; ++byte) {
      const int run = byte / (4 * phases);
      bytes[byte] = (run * phases + byte % phases) * 4 + byte / phases % 4;
    }
    return bytes;
  }();

  const IntegerPanel panel = shared;
  const Requantizer requantizer(panel.epilogue);
  const Bytes shuffle = hn::LoadDup128(uint8s, order.data());

  for (int64_t line = 0; line < panel.lines; ++line) {
    const std::byte* const filter = panel.weights + line * panel.depth * Quads::weight_words * 4;
    std::byte* const output = panel.output + panel.output_offsets[line];

    for (int64_t pixel = 0; pixel < panel.length; pixel += vector_bytes) {
      const std::byte* const input = panel.input + panel.line_offsets[line] + pixel * Stride;
      const Words bias = hn::Set(int32s, panel.bias[line]);
      Words sums[4] = {bias, bias, bias, bias};

      int64_t step = 0;
      do {
        const std::byte* const window = input + panel.depth_offsets[step];
        const auto weights = [&](int word) STRIDEWISE_INLINE {
          return broadcast_word(filter + (step * Quads::weight_words + word) * 4);
        };
        unroll<4>([&](int part) STRIDEWISE_INLINE {
          const int64_t start = part / phases * vector_bytes + part % phases * Stride;
          const Words words = load_bytes(int32s, window + start / 2 * 2);
          sums[part] = start % 2 == 0 ? Quads::add(sums[part], words, weights)
                                      : Quads::add_shifted(sums[part], words, weights);
        });
      } while (++step != panel.depth);

      if (panel.epilogue.result == Result::quantized) {
        const Scaler scale = Scaler::of_filter(panel.epilogue.scales, line);
        unroll<4>([&](int part)
                      STRIDEWISE_INLINE { sums[part] = requantizer.round(scale(sums[part])); });
        const Bytes results =
            hn::TableLookupBytes(requantizer.pack(sums[0], sums[1], sums[2], sums[3]), shuffle);
        store_bytes(Stride == 1 ? results : join_blocks<2>(results), uint8s, output + pixel);
        continue;
      }

      if (panel.epilogue.result == Result::floats) {
        const Scaler scale = Scaler::of_filter(panel.epilogue.scales, line);
        unroll<4>([&](int part) STRIDEWISE_INLINE { sums[part] = scale.bits(sums[part]); });
      }
      if (auto* words = reinterpret_cast<int32_t*>(output) + pixel; Stride == 1) {
        hn::StoreInterleaved4(sums[0], sums[1], sums[2], sums[3], int32s, words);
      } else {
        hn::StoreInterleaved2(sums[0], sums[1], int32s, words);
        hn::StoreInterleaved2(sums[2], sums[3], int32s, words + 2 * word_lanes);
      }
    }
  }
}

/// Turns four taps' channels into words of four taps.
HWY_INLINE void load_quads(const std::byte* pixel, const int64_t* offsets, Words (&quads)[4]) {
  const auto tap = [&](int index)
                       STRIDEWISE_INLINE { return load_bytes(uint8s, pixel + offsets[index]); };
  interleave_quads(tap(0), tap(1), tap(2), tap(3), quads);
}

/// The same where only the first tap has weights. The other bytes are zero.
HWY_INLINE void load_singles(const std::byte* tap, Words (&singles)[4]) {
  const Bytes bytes = load_bytes(uint8s, tap);
  const Shorts halves[2] = {
      hn::BitCast(int16s, hn::InterleaveLower(uint8s, bytes, hn::Zero(uint8s))),
      hn::BitCast(int16s, hn::InterleaveUpper(uint8s, bytes, hn::Zero(uint8s)))};
  unroll<2>([&](int half) STRIDEWISE_INLINE {
    singles[2 * half] =
        hn::BitCast(int32s, hn::InterleaveLower(int16s, halves[half], hn::Zero(int16s)));
    singles[2 * half + 1] =
        hn::BitCast(int32s, hn::InterleaveUpper(int16s, halves[half], hn::Zero(int16s)));
  });
}

/// Stores the first `count` channels' sums in their own order.
HWY_INLINE void store_channel_sums(const Words (&sums)[4], std::byte* destination, int64_t count) {
  HWY_ALIGN std::byte vectors[4][vector_bytes];
  unroll<4>([&](int part) STRIDEWISE_INLINE { store_bytes(sums[part], int32s, vectors[part]); });

  const auto block = [&](int64_t channel)
                         STRIDEWISE_INLINE { return vectors[channel / 4 % 4] + channel / 16 * 16; };
  repeat<word_lanes>([&](int64_t quad) STRIDEWISE_INLINE {
    if (4 * quad + 4 <= count) {
      std::memcpy(destination + quad * block_bytes, block(4 * quad), block_bytes);
    }
  });
  for (int64_t channel = count / 4 * 4; channel < count; ++channel) {
    std::memcpy(destination + channel * 4, block(channel) + channel % 4 * 4, 4);
  }
}

HWY_INLINE void finish_channels(Words (&parts)[4], const IntegerPanel& panel,
                                const Requantizer& requantizer, int64_t line) {
  std::byte* const output = panel.output + panel.output_offsets[line];
  const auto scales = [&](int part) STRIDEWISE_INLINE {
    return Scaler::of_vector(panel.epilogue.scales, part);
  };
  if (panel.epilogue.result == Result::quantized) {
    unroll<4>([&](int part) STRIDEWISE_INLINE {
      parts[part] = requantizer.round(scales(part)(parts[part]));
    });
    store_leading<vector_bytes>(requantizer.pack(parts[0], parts[1], parts[2], parts[3]), output,
                                panel.length);
    return;
  }

  if (panel.epilogue.result == Result::floats) {
    unroll<4>([&](int part) STRIDEWISE_INLINE { parts[part] = scales(part).bits(parts[part]); });
  }
  store_channel_sums(parts, output, panel.length);
}

template <class Quads>
void across_channels(const IntegerPanel& shared) {
  STRIDEWISE_DCHECK(shared.depth > 0 && shared.window_sums == nullptr);
  STRIDEWISE_DCHECK(shared.length > 0 && shared.length <= vector_bytes);
  // Pixels share their loads of weights, where there are registers for it.
  constexpr int rows = vector_registers / 16;

  const IntegerPanel panel = shared;
  const Requantizer requantizer(panel.epilogue);

  // A square window of odd size leaves one tap over, which needs only half of a widened step.
  const bool has_lone_tap = Quads::weight_words == 2 && panel.ends_in_lone_tap;
  const int64_t whole_steps = panel.depth - (has_lone_tap ? 1 : 0);

  for (int64_t first = 0; first < panel.lines; first += rows) {
    const auto line_of = [&](int row)
                             STRIDEWISE_INLINE { return HWY_MIN(first + row, panel.lines - 1); };
    const std::byte* pixels[rows];
    Words sums[rows][4];
    unroll<rows>([&](int row) STRIDEWISE_INLINE {
      pixels[row] = pinned(panel.input + panel.line_offsets[line_of(row)]);
      unroll<4>([&](int part) STRIDEWISE_INLINE {
        sums[row][part] = hn::LoadU(int32s, panel.bias + part * word_lanes);
      });
    });

    for (int64_t step = 0; step < whole_steps; ++step) {
      const std::byte* const weights =
          panel.weights + step * Quads::weight_words * 4 * vector_bytes;
      unroll<rows>([&](int row) STRIDEWISE_INLINE {
        Words quads[4];
        load_quads(pixels[row], panel.depth_offsets + 4 * step, quads);
        unroll<4>([&](int part) STRIDEWISE_INLINE {
          sums[row][part] =
              Quads::add(sums[row][part], quads[part], [&](int word) STRIDEWISE_INLINE {
                return load_bytes(int32s, weights + (4 * word + part) * vector_bytes);
              });
        });
      });
    }
    if (has_lone_tap) {
      const std::byte* const weights = panel.weights + whole_steps * 8 * vector_bytes;
      unroll<rows>([&](int row) STRIDEWISE_INLINE {
        Words singles[4];
        load_singles(pixels[row] + panel.depth_offsets[4 * whole_steps], singles);
        unroll<4>([&](int part) STRIDEWISE_INLINE {
          sums[row][part] = add_pairs(sums[row][part], singles[part],
                                      load_bytes(int32s, weights + part * vector_bytes));
        });
      });
    }

    unroll<rows>([&](int row) STRIDEWISE_INLINE {
      finish_channels(sums[row], panel, requantizer, line_of(row));
    });
  }
}

#if defined(STRIDEWISE_DOT_PRODUCTS)

/// A block of 16 bytes holds whole groups, and the filters of vector `b` are those of the block's
/// word `b`. So each word is spread over its block, for the vectors of its own group.
template <int GroupWords, int Rows>
HWY_INLINE void sum_groups(const IntegerPanel& panel, const Requantizer& requantizer,
                           int64_t first) {
  const std::byte* pixels[Rows];
  Words sums[Rows][4];
  repeat<Rows>([&](int row) STRIDEWISE_INLINE {
    pixels[row] = pinned(panel.input + panel.line_offsets[first + row]);
    repeat<4>([&](int part) STRIDEWISE_INLINE {
      sums[row][part] = hn::LoadU(int32s, panel.bias + part * word_lanes);
    });
  });

  const std::byte* weights = panel.weights;
  for (int64_t step = 0; step < panel.depth; ++step, weights += GroupWords * 4 * vector_bytes) {
    const int64_t offset = panel.depth_offsets[step];
    unroll<4>([&](auto word) STRIDEWISE_INLINE {
      constexpr int first_part = word - word % GroupWords;
      Words factors[GroupWords];
      repeat<GroupWords>([&](int part) STRIDEWISE_INLINE {
        factors[part] = load_bytes(
            int32s, weights + (word % GroupWords * 4 + first_part + part) * vector_bytes);
      });
      repeat<Rows>([&](int row) STRIDEWISE_INLINE {
        const Words input = hn::Broadcast<word>(load_bytes(int32s, pinned(pixels[row]) + offset));
        repeat<GroupWords>([&](int part) STRIDEWISE_INLINE {
          Words& sum = sums[row][first_part + part];
          sum = dot_quads(sum, input, factors[part]);
        });
      });
    });
  }

  repeat<Rows>([&](int row) STRIDEWISE_INLINE {
    finish_channels(sums[row], panel, requantizer, first + row);
  });
}

template <int GroupWords>
HWY_NOINLINE void across_groups_of(const IntegerPanel panel) {
  constexpr int rows = vector_registers / 8;
  const Requantizer requantizer(panel.epilogue);
  int64_t first = 0;
  for (; first + rows <= panel.lines; first += rows) {
    sum_groups<GroupWords, rows>(panel, requantizer, first);
  }
  for (; first < panel.lines; ++first) {
    sum_groups<GroupWords, 1>(panel, requantizer, first);
  }
}

inline void across_groups(const IntegerPanel& panel) {
  (panel.group_words == 1   ? across_groups_of<1>
   : panel.group_words == 2 ? across_groups_of<2>
                            : across_groups_of<4>)(panel);
}

#endif

}  // namespace
}  // namespace stridewise::kernels

#include "kernels/gradient/training.h"

#include "kernels/simd/float_vectors.h"

namespace stridewise::kernels {
namespace {

constexpr hn::CappedTag<double, 1> one_double;

template <bool HasGradient, class D>
HWY_INLINE void include_centred(D tag, const CentredRows& rows, int64_t offset, hn::Vec<D> centre,
                                hn::Vec<D>& sum, hn::Vec<D>& product) {
  const auto widened = [&](const float* tensor) STRIDEWISE_INLINE {
    return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<float, D>(), tensor + offset));
  };
  const auto distance = hn::Sub(widened(rows.x), centre);
  const auto term = HasGradient ? widened(rows.g) : distance;
  sum = hn::Add(sum, term);
  product = hn::MulAdd(term, distance, product);
}

// Adds the columns from `first` on, for as long as they fill `Vectors`. Returns where it stopped.
template <bool HasGradient, int Vectors, class D>
HWY_INLINE int64_t sum_whole_vectors(D tag, const CentredRows& rows, int64_t first) {
  constexpr int64_t step = Vectors * lanes_of<D>;
  const int64_t end = rows.length - (rows.length - first) % step;
  const auto centre = hn::Set(tag, *rows.centres);
  hn::Vec<D> sums[Vectors];
  hn::Vec<D> products[Vectors];
  unroll<Vectors>([&](int vector)
                      STRIDEWISE_INLINE { sums[vector] = products[vector] = hn::Zero(tag); });

  for (int64_t row = 0; row < rows.rows; ++row) {
    for (int64_t column = first; column < end; column += step) {
      unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
        include_centred<HasGradient>(tag, rows, row * rows.stride + column + vector * lanes_of<D>,
                                     centre, sums[vector], products[vector]);
      });
    }
  }
  unroll<Vectors>([&](int vector) STRIDEWISE_INLINE {
    *rows.sums += hn::GetLane(hn::SumOfLanes(tag, sums[vector]));
    *rows.products += hn::GetLane(hn::SumOfLanes(tag, products[vector]));
  });
  return end;
}

template <bool HasGradient>
void sum_all_of(const CentredRows rows) {
  const int64_t done = sum_whole_vectors<HasGradient, 4>(doubles, rows, 0);
  sum_whole_vectors<HasGradient, 1>(one_double, rows,
                                    sum_whole_vectors<HasGradient, 1>(doubles, rows, done));
}

template <bool HasGradient, int Rows>
HWY_INLINE void sum_columns_from(const CentredRows& rows, int64_t first_row) {
  const auto add = [&](auto tag, int64_t column) STRIDEWISE_INLINE {
    const auto centre = hn::LoadU(tag, rows.centres + column);
    auto sum = hn::LoadU(tag, rows.sums + column);
    auto product = hn::LoadU(tag, rows.products + column);
    unroll<Rows>([&](int row) STRIDEWISE_INLINE {
      include_centred<HasGradient>(tag, rows, (first_row + row) * rows.stride + column, centre, sum,
                                   product);
    });
    hn::StoreU(sum, tag, rows.sums + column);
    hn::StoreU(product, tag, rows.products + column);
  };

  // A row is too short for the processor to learn that the next ones follow.
  const auto prefetch = [&](int64_t column) STRIDEWISE_INLINE {
    const int64_t next = (first_row + Rows) * rows.stride + column * Rows;
    __builtin_prefetch(rows.x + next);
    if constexpr (HasGradient) {
      __builtin_prefetch(rows.g + next);
    }
  };

  int64_t column = 0;
  for (; column + double_lanes <= rows.length; column += double_lanes) {
    for (int64_t lane = 0; lane < double_lanes; lane += 4) {
      prefetch(column + lane);
    }
    add(doubles, column);
  }
  for (; column < rows.length; ++column) {
    add(one_double, column);
  }
}

template <bool HasGradient>
void sum_columns_of(const CentredRows rows) {
  constexpr int together = 4;
  int64_t row = 0;
  for (; row + together <= rows.rows; row += together) {
    sum_columns_from<HasGradient, together>(rows, row);
  }
  for (; row < rows.rows; ++row) {
    sum_columns_from<HasGradient, 1>(rows, row);
  }
}

void sum_all(const CentredRows& rows) {
  rows.g != nullptr ? sum_all_of<true>(rows) : sum_all_of<false>(rows);
}

void sum_columns(const CentredRows& rows) {
  rows.g != nullptr ? sum_columns_of<true>(rows) : sum_columns_of<false>(rows);
}

// One vector of words serves 32 vectors of floats, each of which has the same bit of every word.
constexpr hn::ScalableTag<uint32_t> mask_words;
constexpr int64_t floats_per_mask_vector = 32 * float_lanes;

void clip_and_mark(const float* x, float low, float high, float* out, uint32_t* mask,
                   int64_t count) {
  for (int64_t start = 0; start < count; start += floats_per_mask_vector) {
    auto marks = hn::Zero(mask_words);
    auto bit = hn::Set(mask_words, 1);
    map_floats(x + start, out + start, HWY_MIN(count - start, floats_per_mask_vector),
               [&](Floats value) STRIDEWISE_INLINE {
                 const auto is_low = hn::Le(value, splat(low));
                 const auto is_high = hn::Ge(value, splat(high));
                 const auto is_marked = hn::RebindMask(mask_words, hn::Or(is_low, is_high));
                 marks = hn::Or(marks, hn::IfThenElseZero(is_marked, bit));
                 bit = hn::Add(bit, bit);
                 return hn::IfThenElse(is_high, splat(high),
                                       hn::IfThenElse(is_low, splat(low), value));
               });
    hn::StoreU(marks, mask_words, mask + start / 32);
  }
}

void drop_marked(const float* x, const uint32_t* mask, float* out, int64_t count) {
  for (int64_t start = 0; start < count; start += floats_per_mask_vector) {
    const auto marks = hn::LoadU(mask_words, mask + start / 32);
    auto bit = hn::Set(mask_words, 1);
    map_floats(x + start, out + start, HWY_MIN(count - start, floats_per_mask_vector),
               [&](Floats value) STRIDEWISE_INLINE {
                 const auto is_marked = hn::RebindMask(floats, hn::TestBit(marks, bit));
                 bit = hn::Add(bit, bit);
                 return hn::IfThenZeroElse(is_marked, value);
               });
  }
}

}  // namespace

template <>
const TrainingKernels& TrainingKernels::compiled_for<this_isa>() {
  static constexpr TrainingKernels table = {kernels::sum_all, kernels::sum_columns, clip_and_mark,
                                            kernels::drop_marked};
  return table;
}

}  // namespace stridewise::kernels

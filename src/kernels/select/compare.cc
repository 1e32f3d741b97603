#include "kernels/select/compare.h"

#include <cstring>

#include "kernels/simd/float_vectors.h"

namespace stridewise::kernels {
namespace {

template <Relation Kind, class T>
HWY_INLINE bool holds(T first, T second) {
  return Kind == Relation::equal  ? first == second
         : Kind == Relation::less ? first < second
                                  : first <= second;
}

template <Relation Kind, class V>
HWY_INLINE auto holds_in_lanes(V first, V second) {
  if constexpr (Kind == Relation::equal) {
    return hn::Eq(first, second);
  } else if constexpr (Kind == Relation::less) {
    return hn::Lt(first, second);
  } else {
    return hn::Or(hn::Lt(first, second), hn::Eq(first, second));
  }
}

template <Relation Kind, class T>
void compare(const ComparedRows& given) {
  using D = hn::ScalableTag<T>;
  const hn::RebindToUnsigned<D> words;
  const hn::Rebind<uint8_t, D> bytes;
  const auto element = [](const ComparedRows::Operand& x, int64_t index) STRIDEWISE_INLINE {
    T value;
    std::memcpy(&value, x.data + (x.is_repeated ? 0 : index * sizeof(T)), sizeof(T));
    return value;
  };

  for (ComparedRows rows = given; rows.rows > 0; --rows.rows) {
    const auto repeated_first = hn::Set(D(), element(rows.first, 0));
    const auto repeated_second = hn::Set(D(), element(rows.second, 0));
    const auto compare_vector = [&](int64_t start) STRIDEWISE_INLINE {
      const auto lanes = [&](const ComparedRows::Operand& x, auto repeated) STRIDEWISE_INLINE {
        return x.is_repeated ? repeated : load_bytes(D(), x.data + start * sizeof(T));
      };
      const auto mask = holds_in_lanes<Kind>(lanes(rows.first, repeated_first),
                                             lanes(rows.second, repeated_second));
      const auto flags = hn::IfThenElseZero(hn::RebindMask(words, mask), hn::Set(words, 1));
      if constexpr (sizeof(T) == 1) {
        store_bytes(flags, bytes, rows.result + start);
      } else {
        store_bytes(hn::TruncateTo(bytes, flags), bytes, rows.result + start);
      }
    };

    if (rows.length >= lanes_of<D>) {
      cover(rows.length, lanes_of<D>, compare_vector);
    } else {
      for (int64_t index = 0; index < rows.length; ++index) {
        rows.result[index] =
            std::byte{holds<Kind>(element(rows.first, index), element(rows.second, index))};
      }
    }
    rows.first.data += rows.first.row_bytes;
    rows.second.data += rows.second.row_bytes;
    rows.result += rows.result_row_bytes;
  }
}

template <class T>
ComparisonKernel comparison_of(Relation relation) {
  return relation == Relation::equal  ? compare<Relation::equal, T>
         : relation == Relation::less ? compare<Relation::less, T>
                                      : compare<Relation::less_or_equal, T>;
}

ComparisonKernel comparison(Relation relation, DType dtype) {
  switch (dtype) {
    case DType::float32:
      return comparison_of<float>(relation);
    case DType::float64:
      return comparison_of<double>(relation);
    case DType::int8:
      return comparison_of<int8_t>(relation);
    case DType::uint8:
      return comparison_of<uint8_t>(relation);
    case DType::int32:
      return comparison_of<int32_t>(relation);
    case DType::int64:
      return comparison_of<int64_t>(relation);
    default:
      return nullptr;
  }
}

constexpr hn::RebindToSigned<hn::ScalableTag<float>> rank_lanes;
using Ranks = hn::Vec<decltype(rank_lanes)>;

// Integers in the order of how extreme the floats are. Both zeros get one, and so do all NaNs.
HWY_INLINE Ranks ranks_of(Floats x, Ranks flip) {
  const Ranks bits = hn::Xor(hn::BitCast(rank_lanes, x), flip);
  const Ranks size = hn::And(bits, hn::Set(rank_lanes, INT32_MAX));
  return hn::IfThenElse(hn::RebindMask(rank_lanes, hn::IsNaN(x)), hn::Set(rank_lanes, INT32_MAX),
                        hn::IfThenElse(hn::Lt(bits, hn::Zero(rank_lanes)), hn::Neg(size), size));
}

// The best so far in each lane.
struct Leaders {
  // Taking 1 off the rank to beat lets an equal one through.
  HWY_INLINE void consider(Ranks ranks, Ranks places, Ranks lenience) {
    const auto wins = hn::Gt(ranks, hn::Sub(best, lenience));
    best = hn::Max(best, ranks);
    indices = hn::IfThenElse(wins, places, indices);
  }

  Ranks best = hn::Set(rank_lanes, -INT32_MAX);
  Ranks indices = hn::Zero(rank_lanes);
};

void search_along(const ExtremeSearch& given) {
  const ExtremeSearch search = given;
  const Ranks flip = hn::Set(rank_lanes, search.finds_minimum ? INT32_MIN : 0);
  const Ranks lenience = hn::Set(rank_lanes, search.prefers_last ? 1 : 0);
  const Floats nothing = hn::BitCast(floats, hn::Set(rank_lanes, INT32_MIN));
  const Ranks lanes = hn::Iota(rank_lanes, 0);
  for (int64_t line = 0; line < search.lines; ++line) {
    Leaders leaders;
    for_each_vector(search.length, [&](auto place) STRIDEWISE_INLINE {
      const Ranks ranks = ranks_of(place.load(floats, search.data + line * search.stride), flip);
      leaders.consider(
          hn::BitCast(rank_lanes, place.fill_rest(hn::BitCast(floats, ranks), nothing)),
          hn::Add(lanes, hn::Set(rank_lanes, static_cast<int32_t>(place.start))), lenience);
    });

    const auto leads = hn::Eq(leaders.best, hn::MaxOfLanes(rank_lanes, leaders.best));
    const Ranks candidates = hn::IfThenElse(
        leads, leaders.indices, hn::Set(rank_lanes, search.prefers_last ? 0 : INT32_MAX));
    search.indices[line] =
        hn::GetLane(search.prefers_last ? hn::MaxOfLanes(rank_lanes, candidates)
                                        : hn::MinOfLanes(rank_lanes, candidates));
  }
}

void search_across(const ExtremeSearch& given) {
  const ExtremeSearch search = given;
  const Ranks flip = hn::Set(rank_lanes, search.finds_minimum ? INT32_MIN : 0);
  const Ranks lenience = hn::Set(rank_lanes, search.prefers_last ? 1 : 0);
  for_each_vector(search.lines, [&](auto place) STRIDEWISE_INLINE {
    Leaders leaders;
    for (int32_t index = 0; index < search.length; ++index) {
      const float* const row = search.data + index * search.stride;
      __builtin_prefetch(row + place.start + 4 * float_lanes);
      leaders.consider(ranks_of(place.load(floats, row), flip), hn::Set(rank_lanes, index),
                       lenience);
    }
    place.store(leaders.indices, rank_lanes, search.indices);
  });
}

}  // namespace

template <>
const CompareKernels& CompareKernels::compiled_for<this_isa>() {
  static constexpr CompareKernels table = {kernels::comparison, kernels::search_along,
                                           kernels::search_across};
  return table;
}

}  // namespace stridewise::kernels

#include "kernels/select/select.h"

#include "kernels/simd/float_vectors.h"

namespace stridewise::kernels {
namespace {

// Calls `visit(lane)` for each lane that the mask has set, in order.
template <class D, class Visit>
HWY_INLINE void for_each_set_lane(D d, hn::Mask<D> mask, const Visit& visit) {
  uint8_t bytes[8] = {};
  hn::StoreMaskBits(d, mask, bytes);
  for (auto bits = __builtin_bit_cast(uint64_t, bytes); bits != 0; bits &= bits - 1) {
    visit(__builtin_ctzll(bits));
  }
}

int64_t count_nonzero_bytes(const uint8_t* bytes, int64_t count) {
  const hn::ScalableTag<uint8_t> d;
  int64_t zeros = 0;
  int64_t start = 0;
  for (; start + vector_bytes <= count; start += vector_bytes) {
    zeros += hn::CountTrue(d, hn::Eq(hn::LoadU(d, bytes + start), hn::Zero(d)));
  }
  for (; start < count; ++start) {
    zeros += bytes[start] == 0 ? 1 : 0;
  }
  return count - zeros;
}

void list_nonzero_bytes(const uint8_t* bytes, int64_t first, int64_t count, int64_t* positions) {
  const hn::ScalableTag<uint8_t> d;
  int64_t start = first;
  for (; start + vector_bytes <= first + count; start += vector_bytes) {
    for_each_set_lane(d, hn::Not(hn::Eq(hn::LoadU(d, bytes + start), hn::Zero(d))),
                      [&](int lane) STRIDEWISE_INLINE { *positions++ = start + lane; });
  }
  for (; start < first + count; ++start) {
    if (bytes[start] != 0) {
      *positions++ = start;
    }
  }
}

int64_t list_floats_above(const float* row, int64_t count, float threshold, int32_t* positions) {
  const Floats limit = splat(threshold);
  int64_t found = 0;
  for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
    const Floats numbers = place.fill_rest(place.load(floats, row), limit);
    for_each_set_lane(floats, hn::Gt(numbers, limit), [&](int lane) STRIDEWISE_INLINE {
      positions[found++] = static_cast<int32_t>(place.start + lane);
    });
  });
  return found;
}

int64_t list_floats_beyond(const float* row, int64_t count, float bar, bool is_above,
                           int32_t* positions) {
  const Floats flip = splat(is_above ? 0.0F : -0.0F);
  const Floats limit = hn::Xor(splat(bar), flip);
  int64_t found = 0;
  for_each_vector(count, [&](auto place) STRIDEWISE_INLINE {
    const auto passes = hn::Not(hn::Le(hn::Xor(place.load(floats, row), flip), limit));
    for_each_set_lane(floats, passes, [&](int lane) STRIDEWISE_INLINE {
      if (place.start + lane < count) {
        positions[found++] = static_cast<int32_t>(place.start + lane);
      }
    });
  });
  return found;
}

bool box_overlaps_any(const Bounds& box, const BoundsLists& others, int64_t count,
                      float threshold) {
  const Floats area = splat((box.right - box.left) * (box.bottom - box.top));
  const Floats zero = hn::Zero(floats);

  // Lanes past the end load as an empty box, which overlaps nothing.
  const auto overlaps = [&](auto place) STRIDEWISE_INLINE {
    const Floats left = place.load(floats, others.left);
    const Floats top = place.load(floats, others.top);
    const Floats right = place.load(floats, others.right);
    const Floats bottom = place.load(floats, others.bottom);
    const Floats width = hn::Sub(hn::Min(right, splat(box.right)), hn::Max(left, splat(box.left)));
    const Floats height = hn::Sub(hn::Min(bottom, splat(box.bottom)), hn::Max(top, splat(box.top)));

    const Floats shared = hn::Mul(width, height);
    const Floats both = hn::Add(area, hn::Mul(hn::Sub(right, left), hn::Sub(bottom, top)));
    const auto meet = hn::And(hn::Gt(width, zero), hn::Gt(height, zero));
    const auto is_above = hn::Gt(hn::Div(shared, hn::Sub(both, shared)), splat(threshold));
    return !hn::AllFalse(floats, hn::And(meet, is_above));
  };

  int64_t start = 0;
  for (; start + float_lanes <= count; start += float_lanes) {
    if (overlaps(WholeVector{start})) {
      return true;
    }
  }
  return start < count && overlaps(PartialVector{start, count - start});
}

}  // namespace

template <>
const SelectKernels& SelectKernels::compiled_for<this_isa>() {
  static constexpr SelectKernels table = {count_nonzero_bytes, list_nonzero_bytes,
                                          list_floats_above, list_floats_beyond, box_overlaps_any};
  return table;
}

}  // namespace stridewise::kernels

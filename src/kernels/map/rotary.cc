#include "kernels/map/rotary.h"

#include "kernels/simd/simd.h"

namespace stridewise::kernels {
namespace {

template <class T>
void rotate_rows(const RotatedRows& rows) {
  const RotatedRows given = rows;  // A store could change the original.
  const hn::ScalableTag<T> tag;
  constexpr int64_t lanes = lanes_of<decltype(tag)>;
  const int64_t half = given.length / 2;
  const int64_t span = given.is_interleaved ? given.length : half;

  for (int64_t row = 0; row < given.rows; ++row) {
    for (int64_t start = 0; start < span; start += lanes) {
      const int64_t count = span - start;
      const auto at = [&](RotatedRows::Operand operand, int64_t skipped) STRIDEWISE_INLINE {
        return static_cast<T*>(operand.first) + row * operand.stride + start + skipped;
      };
      const auto load = [&](RotatedRows::Operand operand, int64_t skipped) STRIDEWISE_INLINE {
        return count >= lanes ? hn::LoadU(tag, at(operand, skipped))
                              : load_first(tag, at(operand, skipped), count);
      };
      const auto write = [&](auto x, auto turned, int64_t skipped) STRIDEWISE_INLINE {
        const auto sum = hn::MulAdd(x, load(given.cosines, skipped),
                                    hn::Mul(turned, load(given.sines, skipped)));
        count >= lanes ? hn::StoreU(sum, tag, at(given.out, skipped))
                       : store_first(sum, tag, at(given.out, skipped), count);
      };

      const auto first = load(given.x, 0);
      if (given.is_interleaved) {
        const auto swapped = hn::Reverse2(tag, first);
        write(first, hn::OddEven(swapped, hn::Neg(swapped)), 0);
      } else {
        const auto second = load(given.x, half);
        write(first, hn::Neg(second), 0);
        write(second, first, half);
      }
    }
  }
}

}  // namespace

template <>
const RotaryKernels& RotaryKernels::compiled_for<this_isa>() {
  static constexpr RotaryKernels table = {rotate_rows<float>, rotate_rows<double>};
  return table;
}

}  // namespace stridewise::kernels

#include "kernels/signal/fourier.h"

#include "kernels/simd/pieces.h"

namespace stridewise::kernels {
namespace {

template <class T>
struct ComplexVector {
  using D = hn::ScalableTag<T>;

  HWY_INLINE ComplexVector operator+(const ComplexVector& other) const {
    return {hn::Add(real, other.real), hn::Add(imaginary, other.imaginary)};
  }
  HWY_INLINE ComplexVector operator-(const ComplexVector& other) const {
    return {hn::Sub(real, other.real), hn::Sub(imaginary, other.imaginary)};
  }
  HWY_INLINE ComplexVector times_minus_i() const { return {imaginary, hn::Neg(real)}; }

  HWY_INLINE ComplexVector times(SplitComplex<const T> roots, int64_t power) const {
    const auto cosine = hn::Set(D(), roots.real[power]);
    const auto sine = hn::Set(D(), roots.imaginary[power]);
    return {hn::MulSub(real, cosine, hn::Mul(imaginary, sine)),
            hn::MulAdd(real, sine, hn::Mul(imaginary, cosine))};
  }

  hn::Vec<D> real;
  hn::Vec<D> imaginary;
};

// `in(r)` and `out(t, value)` reach the operands of one butterfly. A `Radix` of 0 stands for any.
template <int Radix, class T, class In, class Out>
HWY_INLINE void butterfly(const FourierPass<T>& pass, const In& in, const Out& out) {
  if constexpr (Radix == 2) {
    out(0, in(0) + in(1));
    out(1, in(0) - in(1));
  } else if constexpr (Radix == 4) {
    const auto evens = in(0) + in(2);
    const auto odds = in(1) + in(3);
    const auto even_gap = in(0) - in(2);
    const auto odd_gap = (in(1) - in(3)).times_minus_i();
    out(0, evens + odds);
    out(1, even_gap + odd_gap);
    out(2, evens - odds);
    out(3, even_gap - odd_gap);
  } else {
    const int64_t unit = pass.length / pass.radix;
    for (int64_t t = 0; t < pass.radix; ++t) {
      auto sum = in(0);
      for (int64_t r = 1, power = t; r < pass.radix; ++r) {
        sum = sum + in(r).times(pass.roots, power * unit);
        power += power + t < pass.radix ? t : t - pass.radix;
      }
      out(t, sum);
    }
  }
}

template <int Radix, class T>
void run_butterflies(const FourierPass<T>& given) {
  const FourierPass<T> pass = given;
  const int64_t run = pass.done * pass.signals;
  const int64_t butterflies = pass.length / pass.done / pass.radix;
  for (int64_t j = 0; j < butterflies; ++j) {
    for_each_piece(hn::ScalableTag<T>(), run, [&](auto piece) STRIDEWISE_INLINE {
      const auto in = [&](int64_t r) STRIDEWISE_INLINE {
        const int64_t start = (r * butterflies + j) * run;
        return ComplexVector<T>{piece.load(pass.in.real + start),
                                piece.load(pass.in.imaginary + start)};
      };
      const auto out = [&](int64_t t, ComplexVector<T> sum) STRIDEWISE_INLINE {
        const int64_t start = (j * pass.radix + t) * run;
        sum = t == 0 ? sum : sum.times(pass.roots, j * t * pass.done);
        piece.store(sum.real, pass.out.real + start);
        piece.store(sum.imaginary, pass.out.imaginary + start);
      };
      butterfly<Radix>(pass, in, out);
    });
  }
}

template <class T>
void run_fourier_pass(const FourierPass<T>& pass) {
  (pass.radix == 4   ? run_butterflies<4, T>
   : pass.radix == 2 ? run_butterflies<2, T>
                     : run_butterflies<0, T>)(pass);
}

}  // namespace

template <>
const FourierKernels& FourierKernels::compiled_for<this_isa>() {
  static constexpr FourierKernels table = {run_fourier_pass<float>, run_fourier_pass<double>};
  return table;
}

}  // namespace stridewise::kernels

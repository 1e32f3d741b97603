// One pass of Stockham's fast Fourier transform, which needs no reordering at the end.
//
// Several signals lie side by side, as `[sample][signal]`. A pass of radix `p` turns each transform
// of length `n` into `p` of length `n / p`, which then lie side by side too. So a *run* of
// neighbours always shares its twiddle factors, and vectors go along the runs:
//
//   out[j][t][run] = w_n^(j t) * sum over r of w_p^(r t) * in[r][j][run]

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace stridewise::kernels {

inline constexpr int64_t max_fourier_radix = 31;

/// Real and imaginary parts, each in a list of its own.
template <class T>
struct SplitComplex {
  T* real;
  T* imaginary;
};

template <class T>
struct FourierPass {
  SplitComplex<T> in;
  SplitComplex<T> out;
  SplitComplex<const T> roots;  ///< exp(-2 pi i k / `length`), for each k below that.
  int64_t length;               ///< Of the whole transform.
  int64_t signals;
  int64_t done;   ///< The product of the earlier passes' radices.
  int64_t radix;  ///< 2, 4, or odd.
};

struct FourierKernels {
  template <Isa>
  static const FourierKernels& compiled_for();

  void run(const FourierPass<float>& pass) const { float32(pass); }
  void run(const FourierPass<double>& pass) const { float64(pass); }

  void (*float32)(const FourierPass<float>& pass);
  void (*float64)(const FourierPass<double>& pass);
};

}  // namespace stridewise::kernels

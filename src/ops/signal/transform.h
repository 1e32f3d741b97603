// The discrete Fourier transform of any length, in time n log n.

#pragma once

#include <vector>

#include "kernels/signal/fourier.h"
#include "stridewise/tensor.h"

namespace stridewise {

/// For float and double.
template <class T>
class FourierTransform {
 public:
  using Signals = kernels::SplitComplex<T>;

  /// `length` is positive.
  explicit FourierTransform(int64_t length);

  /// How many samples of each signal there must be room for.
  int64_t room() const { return room_; }

  /// Transforms `count` signals that lie as `[sample][signal]`. Both places are overwritten, and it
  /// returns the one that has the result.
  Signals run(Signals data, Signals spare, int64_t count) const;

 private:
  Signals run_passes(Signals data, Signals spare, int64_t count) const;

  int64_t length_;
  int64_t room_;
  std::vector<int64_t> radices_;
  Tensor roots_;

  // For a length with a large prime factor.
  std::optional<Tensor> chirp_;
  std::optional<Tensor> filter_;
};

}  // namespace stridewise

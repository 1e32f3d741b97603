#include "ops/conv/weights.h"

#include <array>

#include "ops/floats.h"
#include "stridewise/copy.h"

namespace stridewise {

ConvWeights::ConvWeights(const WeightTensor& w, const std::optional<View>& bias,
                         const Quantization& quantization, WeightUse use)
    : w_(w), bias_(bias), quantization_(quantization), use_(use) {
  if (w.rank() > 1 && w.shape()[1] == 0) {
    static constexpr std::array<std::byte, 8> zero{};
    w_ = View(zero, w.dtype(), 1).broadcast_to({w.shape()[0], 1, 1});
  }
}

View ConvWeights::dense_floats() const {
  View w = w_.read();
  for (int axis = 2; axis < w.rank(); ++axis) {
    w = w.strides()[axis] < 0 ? w.slice(axis, {.step = -1}) : w;
  }
  if (w.dtype() != DType::float32) {
    return widened(w);
  }
  const bool is_aligned = is_float_aligned(static_cast<const std::byte*>(w.data()));
  return w.is_contiguous() && is_aligned ? w : copy(w);
}

}  // namespace stridewise

#include "ops/conv/zero_points.h"

#include <numeric>

#include "ops/conv/arguments.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

// Unsigned, since a bias may wrap. The kernels' sums then wrap back.
template <class Element>
uint32_t wrapping_sum(const void* elements, int64_t first, int64_t count) {
  const Element* const start = static_cast<const Element*>(elements) + first;
  return std::accumulate(start, start + count, uint32_t{0});
}

}  // namespace

std::optional<View> effective_bias(const WeightTensor& w, const std::optional<View>& bias,
                                   const Quantization& quantization) {
  const uint32_t shift =
      static_cast<uint32_t>(effective_zero_point(quantization)) - quantization.x_zero_point;
  if (shift == 0 || w.size() == 0) {
    return bias;
  }

  const int64_t filters = w.shape()[0];
  const int64_t depth = w.size() / filters;
  const View dense = w.layout().is_contiguous() ? w.read() : copy(w.read());
  const auto sum = w.dtype() == DType::int8 ? wrapping_sum<int8_t> : wrapping_sum<uint8_t>;

  const Tensor result = bias ? copy(*bias) : Tensor::full(filters, 0, DType::int32);
  for (int64_t filter = 0; filter < filters; ++filter) {
    const uint32_t total = sum(dense.data(), filter * depth, depth) -
                           static_cast<uint32_t>(depth) * filter_zero_point(quantization, filter);
    static_cast<uint32_t*>(result.data())[filter] += shift * total;
  }
  return result;
}

int32_t filter_zero_point(const Quantization& quantization, int64_t filter) {
  return quantization.w_zero_points.empty() ? 0 : entry_for(quantization.w_zero_points, filter);
}

}  // namespace stridewise

#include "ops/conv/weights.h"

#include <array>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "kernels/convert.h"
#include "ops/conv/arguments.h"
#include "ops/pad/pad.h"
#include "ops/tensor_spec.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

Tensor widened(const View& halves) {
  const Tensor dense = copy(halves);
  Tensor floats = Tensor::empty(halves.shape());
  kernels::table<kernels::ConvertKernels>().widen(
      halves.dtype(), dense.storage().data(), static_cast<float*>(floats.data()), floats.size());
  return floats;
}

// Codes as `[filter, pair of channels, tap]`, each element two int16.
Tensor paired(const View& w, const std::vector<int32_t>& zero_points) {
  const Tensor codes = copy(w).reshape({w.shape()[0], w.shape()[1], -1});
  const int64_t filters = codes.shape()[0];
  const int64_t channels = codes.shape()[1];
  const int64_t taps = codes.shape()[2];

  const Tensor centered = Tensor::full({filters, round_up(channels, 2), taps}, 0, DType::int16);
  for (int64_t filter = 0; filter < filters; ++filter) {
    kernels::table<kernels::ConvertKernels>().center_to_int16(
        w.dtype(), codes.storage().data() + filter * channels * taps,
        zero_points.empty() ? 0 : entry_for(zero_points, filter),
        static_cast<int16_t*>(centered.data()) + filter * centered.strides()[0], channels * taps);
  }

  const int64_t pairs = divide_up(channels, 2);
  Tensor words = Tensor::empty({filters, pairs, taps}, DType::int32);
  copy_unchecked({words.storage(), DType::int16, {filters, pairs, taps, 2}},
                 centered.reshape({filters, pairs, 2, taps}).permute({0, 1, 3, 2}));
  return words;
}

// Copies `panels` panels of each group, each with `count` filters and room for `width`, starting at
// filter `first`. Packing is a strided copy between two views of `[group, panel, filter,
// depth...]`.
void pack_panels(const View& w, const MutableView& packed, int64_t first, int64_t panels,
                 int64_t count, int64_t width) {
  if (panels == 0 || count == 0) {
    return;
  }

  const int64_t groups = packed.shape()[0];
  const int64_t depth = packed.shape()[2];
  const int64_t filter_stride = TensorSpec::of(w).used_stride(0);
  const Dims depth_strides = dense_strides(w.shape());

  Dims shape = {groups, panels, count};
  Dims from = {w.shape()[0] / groups * filter_stride, count * filter_stride, filter_stride};
  Dims to = {packed.strides()[0], width * depth, 1};
  for (int axis = 1; axis < w.rank(); ++axis) {
    shape.push_back(w.shape()[axis]);
    from.push_back(w.strides()[axis]);
    to.push_back(depth_strides[axis] * width);
  }

  // Padding the filters writes the zeros that round the panel up.
  Pads pads = Pads::repeated(shape.size(), 0);
  pads[2].after = width - count;
  const View source(w.storage(), w.dtype(), shape, from, w.offset() + first * filter_stride);
  shape[2] = width;
  pad_unchecked({packed.storage(), w.dtype(), shape, to, first * depth}, source, pads, {});
}

// For weights whose elements are words already.
Tensor pack_words(const View& w, const PanelFormat& format) {
  const int64_t filters = w.shape()[0] / format.groups;
  const int64_t padded = round_up(filters, format.granule);
  const int64_t in_whole_panels = filters / format.width * format.width;

  Tensor packed = Tensor::empty({format.groups, padded, w.size() / w.shape()[0]}, w.dtype());
  pack_panels(w, packed, 0, filters / format.width, format.width, format.width);
  pack_panels(w, packed, in_whole_panels, 1, filters - in_whole_panels, padded - in_whole_panels);
  return packed;
}

Tensor pack_weights(const ConvWeights& source, const PanelFormat& format) {
  const View& w = source.w();
  if (w.dtype() == DType::float32) {
    return pack_words(w, format);
  }
  return pack_words(
      is_quantized(w.dtype()) ? paired(w, source.quantization().w_zero_points) : widened(w),
      format);
}

// One value per filter, with zeros that make each group `stride` long.
Tensor pack_per_filter(const View& values, int64_t groups, int64_t stride) {
  const View rows = values.reshape({groups, -1});
  return pad(rows, {0, {0, stride - rows.shape()[1]}});
}

Tensor pack_bias(const std::optional<View>& bias, int64_t groups, int64_t stride) {
  if (!bias) {
    return Tensor::full({groups, stride}, 0, DType::int32);
  }
  return element_bits(bias->dtype()) == 16 ? pack_per_filter(widened(*bias), groups, stride)
                                           : pack_per_filter(*bias, groups, stride);
}

std::optional<Tensor> pack_scales(const ConvWeights& source, int64_t groups, int64_t stride) {
  const Quantization& quantization = source.quantization();
  if (!quantization.y_scale) {
    return std::nullopt;
  }

  // An infinite scale would turn a zero sum into NaN; the largest finite one saturates as well.
  std::vector<float> scales(source.w().shape()[0]);
  for (int64_t filter = 0; filter < std::ssize(scales); ++filter) {
    const float w_scale =
        quantization.w_scales.empty() ? 1 : entry_for(quantization.w_scales, filter);
    scales[filter] = std::min(quantization.x_scale * w_scale / *quantization.y_scale,
                              std::numeric_limits<float>::max());
  }
  return pack_per_filter(View(scales, scales.size()), groups, stride);
}

}  // namespace

ConvWeights::ConvWeights(const View& w, const std::optional<View>& bias,
                         const Quantization& quantization, WeightUse use)
    : w_(w), bias_(bias), quantization_(quantization), use_(use) {
  if (w.rank() > 1 && w.shape()[1] == 0) {
    static constexpr std::array<std::byte, 8> zero{};
    w_ = View(zero, w.dtype(), 1).broadcast_to({w.shape()[0], 1, 1});
  }
}

PackedWeights::PackedWeights(const ConvWeights& source, const PanelFormat& format)
    : width_(format.width),
      padded_filters_(round_up(source.w().shape()[0] / format.groups, format.granule)),
      bias_stride_(round_up(padded_filters_, width_)),
      weights_(pack_weights(source, format)),
      bias_(pack_bias(source.bias(), format.groups, bias_stride_)),
      scales_(pack_scales(source, format.groups, bias_stride_)) {}

}  // namespace stridewise

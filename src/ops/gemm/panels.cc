#include "ops/gemm/panels.h"

#include "core/arithmetic.h"
#include "core/shape.h"
#include "kernels/map/convert.h"
#include "ops/pad/pad.h"
#include "ops/tensor_spec.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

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

// From bfloat16 `[filters, channels, taps...]` to words `[filters, channels / 2, taps]`.
Tensor paired(const View& w) {
  STRIDEWISE_DCHECK(w.dtype() == DType::bfloat16);
  if (w.shape()[1] % 2 != 0) {
    Pads pads = Pads::repeated(w.rank(), 0);
    pads[1].after = 1;
    return paired(pad(w, pads));
  }

  const int64_t filters = w.shape()[0];
  const int64_t pairs = w.shape()[1] / 2;
  const int64_t taps = w.size() / filters / w.shape()[1];

  Tensor words = Tensor::empty({filters, pairs, taps}, DType::uint32);
  const MutableView halves(words.storage(), DType::bfloat16, {filters, pairs, taps, 2});
  Dims shape = {filters, pairs, 2};
  for (int axis = 2; axis < w.rank(); ++axis) {
    shape.push_back(w.shape()[axis]);
  }
  copy_into(halves.permute({0, 1, 3, 2}).reshape(shape), w.reshape(shape));
  return words;
}

View as_words(const View& w, DType dtype) {
  if (dtype == DType::bfloat16) {
    return paired(w);
  }
  return w.dtype() == DType::float32 ? w : widened(w);
}

Tensor pack_weights(const View& w, const PanelFormat& format) {
  const int64_t filters = w.shape()[0] / format.groups;
  const int64_t padded = round_up(filters, format.granule);
  const int64_t in_whole_panels = filters / format.width * format.width;

  Tensor packed = Tensor::empty({format.groups, padded, w.size() / w.shape()[0]}, w.dtype());
  pack_panels(w, packed, 0, filters / format.width, format.width, format.width);
  pack_panels(w, packed, in_whole_panels, 1, filters - in_whole_panels, padded - in_whole_panels);
  return packed;
}

// Zeros make each group `stride` long.
Tensor pack_bias(const std::optional<View>& bias, int64_t groups, int64_t stride) {
  if (!bias) {
    return Tensor::full({groups, stride}, 0);
  }
  if (bias->dtype() != DType::float32) {
    return pack_bias(widened(*bias), groups, stride);
  }
  const View rows = bias->reshape({groups, -1});
  return pad(rows, {0, {0, stride - rows.shape()[1]}});
}

}  // namespace

Tensor widened(const View& halves) {
  const Tensor dense = copy(halves);
  Tensor floats = Tensor::empty(halves.shape());
  kernels::table<kernels::ConvertKernels>().widen(
      halves.dtype(), dense.storage().data(), static_cast<float*>(floats.data()), floats.size());
  return floats;
}

PackedPanels::PackedPanels(const View& w, const std::optional<View>& bias,
                           const PanelFormat& format)
    : width_(format.width),
      padded_filters_(round_up(w.shape()[0] / format.groups, format.granule)),
      bias_stride_(round_up(padded_filters_, width_)),
      weights_(pack_weights(as_words(w, format.dtype), format)),
      bias_(pack_bias(bias, format.groups, bias_stride_)) {}

}  // namespace stridewise

#include "ops/gemm/panels.h"

#include <array>
#include <cmath>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "kernels/map/convert.h"
#include "ops/finite.h"
#include "ops/pad/pad.h"
#include "ops/tensor_spec.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

// Panels of one width, in each group: `panels` of them, each with `count` filters and room for
// `width`, starting at filter `first`. Packing is a strided copy between two views of
// `[group, panel, filter, depth...]`.
struct PanelRun {
  // The whole panels, and the narrower one that may follow them.
  static std::array<PanelRun, 2> all(const View& w, const View& packed, int64_t width) {
    const int64_t filters = w.shape()[0] / packed.shape()[0];
    const int64_t in_whole_panels = filters / width * width;
    return {{{0, filters / width, width, width},
             {in_whole_panels, 1, filters - in_whole_panels, packed.shape()[1] - in_whole_panels}}};
  }

  bool is_empty() const { return panels == 0 || count == 0; }

  template <class AnyView>
  AnyView in_weights(const AnyView& w, int64_t groups) const {
    const int64_t stride = TensorSpec::of(w).used_stride(0);
    Dims shape = {groups, panels, count};
    Dims strides = {w.shape()[0] / groups * stride, count * stride, stride};
    for (int axis = 1; axis < w.rank(); ++axis) {
      shape.push_back(w.shape()[axis]);
      strides.push_back(w.strides()[axis]);
    }
    return {w.storage(), w.dtype(), shape, strides, w.offset() + first * stride};
  }

  // This has all `width` filters.
  MutableView in_packed(const MutableView& packed, const Dims& w_shape) const {
    const int64_t depth = packed.shape()[2];
    const Dims depth_strides = dense_strides(w_shape);
    Dims shape = {packed.shape()[0], panels, width};
    Dims strides = {packed.strides()[0], width * depth, 1};
    for (int axis = 1; axis < w_shape.size(); ++axis) {
      shape.push_back(w_shape[axis]);
      strides.push_back(depth_strides[axis] * width);
    }
    return {packed.storage(), packed.dtype(), shape, strides, first * depth};
  }

  int64_t first;
  int64_t panels;
  int64_t count;
  int64_t width;
};

// From bfloat16 `[filters, channels, taps...]` to words `[filters, steps, taps * step_words]`.
Tensor paired(const View& w, int64_t step_words) {
  STRIDEWISE_DCHECK(w.dtype() == DType::bfloat16);
  const int64_t channels = w.shape()[1];
  const int64_t steps = divide_up(channels, 2 * step_words);
  if (const int64_t missing = steps * 2 * step_words - channels; missing > 0) {
    Pads pads = Pads::repeated(w.rank(), 0);
    pads[1].after = missing;
    return paired(pad(w, pads), step_words);
  }

  const int64_t filters = w.shape()[0];
  const int64_t taps = w.size() / filters / channels;
  Tensor words = Tensor::empty({filters, steps, taps * step_words}, DType::uint32);
  const MutableView halves(words.storage(), DType::bfloat16,
                           {filters, steps, taps, 2 * step_words});
  Dims shape = {filters, steps, 2 * step_words};
  for (int axis = 2; axis < w.rank(); ++axis) {
    shape.push_back(w.shape()[axis]);
  }
  copy_into(halves.permute({0, 1, 3, 2}).reshape(shape), w.reshape(shape));
  return words;
}

// Views `[filters, channels, taps...]` as `[filters, channels / run, taps..., run]`.
template <class AnyView>
AnyView in_runs(const AnyView& w, int64_t run) {
  if (run == 1) {
    return w;
  }
  Dims shape = w.shape();
  Dims strides = w.strides();
  shape.push_back(run);
  strides.push_back(strides[1]);
  shape[1] /= run;
  strides[1] *= shape[1] > 1 ? run : 1;
  return w.as_strided(shape, strides, w.offset());
}

Tensor rounded(const View& floats) {
  const Tensor dense = copy(floats);
  Tensor halves = Tensor::empty(floats.shape(), DType::bfloat16);
  kernels::table<kernels::ConvertKernels>().narrow(DType::bfloat16,
                                                   static_cast<const float*>(dense.data()),
                                                   halves.storage().data(), dense.size());
  return halves;
}

View as_words(const View& w, const PanelFormat& format) {
  if (format.dtype == DType::bfloat16) {
    return paired(w.dtype() == DType::float32 ? rounded(w) : w, format.step_words);
  }
  return in_runs<View>(w.dtype() == DType::float32 ? w : widened(w), format.step_words);
}

Tensor pack_weights(const View& w, const PanelFormat& format) {
  const int64_t padded = round_up(w.shape()[0] / format.groups, format.granule);
  Tensor packed = Tensor::empty({format.groups, padded, w.size() / w.shape()[0]}, w.dtype());
  for (const PanelRun& run : PanelRun::all(w, packed, format.width)) {
    if (run.is_empty()) {
      continue;
    }

    // Padding the filters writes the zeros that round the panel up.
    const View source = run.in_weights(w, format.groups);
    Pads pads = Pads::repeated(source.rank(), 0);
    pads[2].after = run.width - run.count;
    pad_unchecked(run.in_packed(packed, w.shape()), source, pads, {});
  }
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
      step_words_(format.step_words),
      padded_filters_(round_up(w.shape()[0] / format.groups, format.granule)),
      bias_stride_(round_up(padded_filters_, width_)),
      weights_(pack_weights(as_words(w, format), format)),
      bias_(pack_bias(bias, format.groups, bias_stride_)) {}

// Zero times an infinite weight is NaN. And a zero may change the sign of a sum that is zero, which
// shows only if the bias is -0.
bool PackedPanels::ignore_zeros() const {
  if (ignore_zeros_ == Answer::unknown) {
    const auto is_negative_zero = [](float value) { return value == 0 && std::signbit(value); };
    const bool may_ignore = weights_.dtype() == DType::float32 && all_finite(weights_) &&
                            std::none_of(bias_data_, bias_data_ + bias_.size(), is_negative_zero);
    ignore_zeros_ = may_ignore ? Answer::yes : Answer::no;
  }
  return ignore_zeros_ == Answer::yes;
}

// Widening a float16 may quieten a NaN.
bool PackedPanels::can_unpack(DType dtype) const {
  if (weights_.dtype() != DType::float32) {
    return dtype == DType::bfloat16 && step_words_ == 1;
  }
  return dtype != DType::float16 || all_finite(weights_);
}

void PackedPanels::unpack(const MutableView& w) const {
  if (w.dtype() == DType::float32) {
    return unpack_words(w);
  }

  const int64_t filters = w.shape()[0];
  const int64_t taps = w.size() / filters / w.shape()[1];
  const Tensor words = Tensor::empty({filters, depth_ / taps, taps}, weights_.dtype());
  unpack_words(words);

  View halves(words.storage(), w.dtype(), {filters, depth_ / taps, taps, 2});
  if (words.dtype() != DType::float32) {
    halves = copy(halves.permute({0, 1, 3, 2}))
                 .reshape({filters, -1, taps})
                 .slice(1, {.stop = w.shape()[1]});
  } else if (w.dtype() == DType::bfloat16) {
    halves = halves.slice(3, {.start = 1});
  } else {
    kernels::table<kernels::ConvertKernels>().narrow(
        w.dtype(), static_cast<const float*>(words.data()), words.storage().data(), words.size());
    halves = View(words.storage(), w.dtype(), w.shape());
  }
  copy_unchecked(w, halves.reshape(w.shape()));
}

void PackedPanels::unpack_words(const MutableView& given) const {
  const MutableView words = in_runs(given, step_words_);
  for (const PanelRun& run : PanelRun::all(words, weights_, width_)) {
    if (!run.is_empty()) {
      copy_unchecked(run.in_weights(words, weights_.shape()[0]),
                     run.in_packed(weights_, words.shape()).slice(2, {.stop = run.count}));
    }
  }
}

}  // namespace stridewise

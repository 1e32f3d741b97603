#include "ops/conv/weights.h"

#include <cstring>

#include "core/shape.h"
#include "ops/pad/pad.h"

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
  const int64_t filter_stride = w.shape()[0] > 1 ? w.strides()[0] : 0;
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

MutableView allocate(Buffer& buffer, const Dims& shape) {
  const int64_t bytes = byte_count(shape, DType::float32);
  buffer = Buffer(bytes);
  return {std::span(buffer.data(), bytes), DType::float32, shape};
}

}  // namespace

PackedWeights::PackedWeights(const View& w, const std::optional<View>& bias,
                             const PanelFormat& format)
    : width_(format.width),
      padded_filters_(round_up(w.shape()[0] / format.groups, format.granule)),
      depth_(w.size() / w.shape()[0]) {
  const int64_t filters = w.shape()[0] / format.groups;
  const int64_t in_whole_panels = filters / width_ * width_;

  const MutableView packed = allocate(weights_, {format.groups, padded_filters_, depth_});
  pack_panels(w, packed, 0, filters / width_, width_, width_);
  pack_panels(w, packed, in_whole_panels, 1, filters - in_whole_panels,
              padded_filters_ - in_whole_panels);

  const MutableView packed_bias = allocate(bias_, {format.groups, padded_filters_});
  if (bias) {
    pad_unchecked(packed_bias, bias->reshape({format.groups, filters}),
                  {0, {0, padded_filters_ - filters}}, {});
  } else {
    std::memset(packed_bias.data(), 0, packed_bias.storage().size());
  }
}

std::shared_ptr<const PackedWeights> ConvWeights::packed(const PanelFormat& format) const {
  return packed_.get(format, [&] { return std::make_shared<PackedWeights>(w_, bias_, format); });
}

}  // namespace stridewise

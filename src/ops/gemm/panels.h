// The right operand of a product, as the float32 kernels read it. Its columns are a layer's
// filters.

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "stridewise/tensor.h"

namespace stridewise {

/// Each group's filters are cut into panels of `width`, and a panel is stored in the order that a
/// kernel reads it: `[depth][filter]`. Zeros round the last panel up to `granule`.
/// Every type is stored as float32.
struct PanelFormat {
  int64_t groups = 1;
  int64_t width = 1;
  int64_t granule = 1;

  bool operator==(const PanelFormat&) const = default;
};

/// The width that cuts `filters` into the fewest panels of at most `widest`, as evenly as whole
/// granules allow.
int64_t even_panel_width(int64_t filters, int64_t granule, int64_t widest);

/// A row-major float32 copy of 16-bit floats.
Tensor widened(const View& halves);

class PackedPanels {
 public:
  using Format = PanelFormat;

  /// `w` is `[filters, depth...]`, of float32 or a 16-bit float.
  PackedPanels(const View& w, const std::optional<View>& bias, const PanelFormat& format);

  /// The weights from depth step `step` on, in the panel that starts at `filter`.
  const float* weights(int64_t group, int64_t filter, int64_t step) const {
    return weights_data_ + (group * padded_filters_ + filter) * depth_ +
           step * std::min(width_, padded_filters_ - filter);
  }

  const float* bias(int64_t group, int64_t filter) const {
    return bias_data_ + group * bias_stride_ + filter;
  }

  const Tensor& all_weights() const { return weights_; }

 private:
  int64_t width_;
  int64_t padded_filters_;
  int64_t bias_stride_;
  Tensor weights_;
  Tensor bias_;

  int64_t depth_ = weights_.shape()[2];
  const float* weights_data_ = static_cast<const float*>(weights_.data());
  const float* bias_data_ = static_cast<const float*>(bias_.data());
};

}  // namespace stridewise

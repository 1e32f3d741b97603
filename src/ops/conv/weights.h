// A convolution's weights and bias, and the packed forms that its plans have asked for.

#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>

#include "core/arithmetic.h"
#include "runtime/memory.h"
#include "runtime/recent_cache.h"
#include "stridewise/view.h"

namespace stridewise {

/// Each group's filters are cut into panels of `width`, and a panel is stored in the order that a
/// kernel reads it: `[channel][tap][filter]`. Zeros round the last panel up to `granule`.
struct PanelFormat {
  int64_t groups = 1;
  int64_t width = 1;
  int64_t granule = 1;

  bool operator==(const PanelFormat&) const = default;
};

class PackedWeights {
 public:
  PackedWeights(const View& w, const std::optional<View>& bias, const PanelFormat& format);

  /// The weights from depth step `step` on, in the panel that starts at `filter`.
  const float* weights(int64_t group, int64_t filter, int64_t step) const {
    return weights_.as<float>() + (group * padded_filters_ + filter) * depth_ +
           step * std::min(width_, padded_filters_ - filter);
  }

  const float* bias(int64_t group, int64_t filter) const {
    return bias_.as<float>() + group * padded_filters_ + filter;
  }

 private:
  int64_t width_;
  int64_t padded_filters_;
  int64_t depth_;
  Buffer weights_;
  Buffer bias_;
};

/// Refers to weights that must not change while it lives.
class ConvWeights {
 public:
  ConvWeights(const View& w, const std::optional<View>& bias) : w_(w), bias_(bias) {}

  const View& w() const { return w_; }
  const std::optional<View>& bias() const { return bias_; }

  /// Packs on first use. Plans for different inputs share the result.
  std::shared_ptr<const PackedWeights> packed(const PanelFormat& format) const;

 private:
  static constexpr size_t formats_kept = 4;

  View w_;
  std::optional<View> bias_;
  mutable RecentCache<PanelFormat, PackedWeights> packed_{formats_kept};
};

}  // namespace stridewise

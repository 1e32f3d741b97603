// The right operand of a product, as the floating-point kernels read it. Its columns are a layer's
// filters.

#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>

#include "core/check.h"
#include "stridewise/tensor.h"

namespace stridewise {

/// Each group's filters are cut into panels of `width`, and a panel is stored in the order that a
/// kernel reads it: `[depth][filter]`. Zeros round the last panel up to `granule`.
struct PanelFormat {
  int64_t groups = 1;
  int64_t width = 1;
  int64_t granule = 1;

  /// float32, to which any type is widened. Or bfloat16, whose steps each hold two neighbours along
  /// the first axis of the depth. A zero makes an odd number of those even.
  DType dtype = DType::float32;

  /// So many steps along that axis stay together. For bfloat16, to which float32 weights are
  /// rounded, zeros make them whole. For float32 they must be whole already.
  int64_t step_words = 1;

  bool operator==(const PanelFormat&) const = default;
};

/// A row-major float32 copy of 16-bit floats.
Tensor widened(const View& halves);

class PackedPanels {
 public:
  using Format = PanelFormat;

  /// `w` is `[filters, depth...]`, of float32 or a 16-bit float.
  PackedPanels(const View& w, const std::optional<View>& bias, const PanelFormat& format);

  /// The weights from depth step `step` on, in the panel that starts at `filter`.
  const void* words(int64_t group, int64_t filter, int64_t step) const {
    STRIDEWISE_DCHECK(filter % width_ == 0 && filter < padded_filters_ && step < depth_);
    return words_ + (group * padded_filters_ + filter) * depth_ +
           step * std::min(width_, padded_filters_ - filter);
  }

  /// The same for a format of float32.
  const float* weights(int64_t group, int64_t filter, int64_t step) const {
    STRIDEWISE_DCHECK(weights_.dtype() == DType::float32);
    return static_cast<const float*>(words(group, filter, step));
  }

  const float* bias(int64_t group, int64_t filter) const {
    return bias_data_ + group * bias_stride_ + filter;
  }

  int64_t width() const { return width_; }
  int64_t panel_words() const { return width_ * depth_; }

  const Tensor& all_weights() const { return weights_; }

  /// Whether leaving out an input that is zero changes no bit of any sum. The first call reads all
  /// the weights.
  bool ignore_zeros() const;

  /// Whether `unpack` gives back every bit of weights of this type.
  bool can_unpack(DType dtype) const;

  /// Writes the weights that were packed.
  void unpack(const MutableView& w) const;

 private:
  void unpack_words(const MutableView& given) const;

  int64_t width_;
  int64_t step_words_;
  int64_t padded_filters_;
  int64_t bias_stride_;
  Tensor weights_;
  Tensor bias_;

  // An atomic `optional` would need libatomic under Clang.
  enum class Answer : uint8_t { unknown, no, yes };
  mutable std::atomic<Answer> ignore_zeros_ = Answer::unknown;

  int64_t depth_ = weights_.shape()[2];
  const uint32_t* words_ = static_cast<const uint32_t*>(weights_.data());
  const float* bias_data_ = static_cast<const float*>(bias_.data());
};

}  // namespace stridewise

// A convolution's weights and bias, and the packed forms that its plans have asked for.

#pragma once

#include <algorithm>
#include <any>
#include <cstdint>
#include <memory>
#include <optional>

#include "runtime/recent_cache.h"
#include "stridewise/conv.h"

namespace stridewise {

/// Each group's filters are cut into panels of `width`, and a panel is stored in the order that a
/// kernel reads it: `[channel][tap][filter]`. Zeros round the last panel up to `granule`.
/// Every type is stored as float32.
struct PanelFormat {
  int64_t groups = 1;
  int64_t width = 1;
  int64_t granule = 1;

  bool operator==(const PanelFormat&) const = default;
};

enum class WeightUse : uint8_t {
  single,    ///< Packing is paid for by the only call that will use the result.
  repeated,  ///< It is paid for once.
  in_turn,   ///< The same, and between calls other layers push the result out of the caches.
  varied,    ///< As the last, and inputs of many sizes should make do with few packed forms.
};

/// Refers to weights that must not change while it lives.
class ConvWeights {
 public:
  /// Weights with no channels become one channel and one tap of zeros, as `ConvProblem` expects.
  ConvWeights(const View& w, const std::optional<View>& bias, const Quantization& quantization = {},
              WeightUse use = WeightUse::repeated);

  const View& w() const { return w_; }
  const std::optional<View>& bias() const { return bias_; }
  const Quantization& quantization() const { return quantization_; }
  WeightUse use() const { return use_; }

  /// Floating-point weights as aligned, row-major float32. That is a copy unless they lie so
  /// already.
  View dense_floats() const;

  /// Makes `Packed(*this, format)` on first use. Plans for different inputs share the result.
  template <class Packed>
  std::shared_ptr<const Packed> packed(const typename Packed::Format& format) const {
    return find<Packed>(packed_, format);
  }

  /// A plan holds a packed form above this size only weakly, and asks `bulky` for it if it has
  /// gone.
  static constexpr int64_t bulky_bytes = 1 << 20;

  /// Like `packed`, and keeps fewer.
  template <class Packed>
  std::shared_ptr<const Packed> bulky(const typename Packed::Format& format) const {
    return find<Packed>(bulky_, format);
  }

 private:
  // Each packed form has a format type of its own.
  struct AnyFormat {
    template <class Format>
    explicit AnyFormat(const Format& format)
        : value(format), equals([](const std::any& own, const std::any& other) {
            const auto* same_type = std::any_cast<Format>(&other);
            return same_type != nullptr && *same_type == std::any_cast<const Format&>(own);
          }) {}

    bool operator==(const AnyFormat& other) const { return equals(value, other.value); }

    std::any value;
    bool (*equals)(const std::any& own, const std::any& other);
  };

  using Cache = RecentCache<AnyFormat, void>;

  template <class Packed>
  std::shared_ptr<const Packed> find(Cache& cache, const typename Packed::Format& format) const {
    return std::static_pointer_cast<const Packed>(cache.get(
        AnyFormat(format), [&] { return std::make_shared<const Packed>(*this, format); }));
  }

  static constexpr size_t formats_kept = 6;
  static constexpr size_t bulky_formats_kept = 3;

  View w_;
  std::optional<View> bias_;
  Quantization quantization_;
  WeightUse use_;
  mutable Cache packed_{formats_kept};
  mutable Cache bulky_{bulky_formats_kept};
};

class PackedWeights {
 public:
  using Format = PanelFormat;

  PackedWeights(const ConvWeights& source, const PanelFormat& format);

  /// The weights from depth step `step` on, in the panel that starts at `filter`.
  const float* weights(int64_t group, int64_t filter, int64_t step) const {
    return weights_data_ + (group * padded_filters_ + filter) * depth_ +
           step * std::min(width_, padded_filters_ - filter);
  }

  const float* bias(int64_t group, int64_t filter) const {
    return bias_data_ + group * bias_stride_ + filter;
  }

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

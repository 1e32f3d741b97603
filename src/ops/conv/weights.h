// A convolution's weights and bias, and the packed forms that its plans have asked for.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "ops/conv/weight_use.h"
#include "ops/gemm/packed_forms.h"
#include "ops/gemm/panels.h"
#include "runtime/machine.h"
#include "stridewise/conv.h"

namespace stridewise {

/// Refers to weights that must not change while it lives.
class ConvWeights {
 public:
  /// Weights with no channels become one channel and one tap of zeros, as `ConvProblem` expects.
  ConvWeights(const WeightTensor& w, const std::optional<View>& bias,
              const Quantization& quantization = {}, WeightUse use = WeightUse::repeated);

  const WeightTensor& w() const { return w_; }
  const WeightTensor& by_column() const { return w_; }
  const std::optional<View>& bias() const { return bias_; }
  const Quantization& quantization() const { return quantization_; }
  WeightUse use() const { return use_; }

  /// Floating-point weights as aligned, row-major float32. That is a copy unless they lie so
  /// already. Taps that run backwards in memory come in memory's order.
  View dense_floats() const;

  /// Makes `Packed(*this, format)` on first use. Plans for different inputs share the result.
  template <class Packed>
  std::shared_ptr<const Packed> packed(const typename Packed::Format& format) const {
    return packed_.get<Packed>(*this, format);
  }

  /// A plan holds a packed form above this size only weakly, and asks `bulky` for it if it has
  /// gone.
  static constexpr int64_t bulky_bytes = 1 << 20;

  /// Like `packed`, and keeps fewer.
  template <class Packed>
  std::shared_ptr<const Packed> bulky(const typename Packed::Format& format) const {
    return bulky_.get<Packed>(*this, format);
  }

 private:
  static constexpr size_t formats_kept = 6;
  static constexpr size_t bulky_formats_kept = 3;

  WeightTensor w_;
  std::optional<View> bias_;
  Quantization quantization_;
  WeightUse use_;
  mutable PackedForms packed_{formats_kept};
  mutable PackedForms bulky_{bulky_formats_kept};
};

/// For one weight, in a form that this run alone may use. Packing fetches a weight and writes it,
/// and where sizes vary the form takes fresh memory too.
inline double packing_cycles(const Machine& machine, WeightUse use) {
  const double times = use == WeightUse::single ? 1 : use == WeightUse::varied ? 8 : 0;
  return times * 2 * sizeof(float) * machine.rates.fetched_byte;
}

struct PackedWeights : PackedPanels {
  PackedWeights(const ConvWeights& source, const PanelFormat& format)
      : PackedPanels(source.w().read(), source.bias(), format) {}
};

}  // namespace stridewise

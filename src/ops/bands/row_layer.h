#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "core/axis.h"
#include "ops/conv/layer.h"
#include "ops/normalize/channels.h"
#include "ops/resample/pool.h"

namespace stridewise {

/// Some rows of a layer's tensors, and the padding around those of the input.
struct LayerPart {
  ConvSpecs specs;
  Padding padding;

  bool operator==(const LayerPart&) const = default;
};

/// A layer that can compute some rows of its output from some rows of its input. Rows are the
/// indices of axis 2. Only one thread at a time may ask for `cycles`.
struct RowLayer {
  // These give null unless the rows' border is a constant, and is narrower than the window.
  static std::shared_ptr<const RowLayer> of(const std::shared_ptr<const ConvLayer>& layer,
                                            const ConvSpecs& specs, const ConvPlan& whole);
  static std::shared_ptr<const RowLayer> of(const Pooling& pooling, const ConvSpecs& specs);
  static std::shared_ptr<const RowLayer> of(const NormalizationTerms<Tensor>& lists, float epsilon,
                                            const Activation& activation, const ConvSpecs& specs);

  ConvSpecs specs;  ///< Of the whole tensors.
  Axis rows;

  /// The plan must not outlive the layer.
  std::function<std::shared_ptr<const ConvPlan>(const LayerPart& part)> plan;

  /// Roughly what one core would take. It is empty if cutting the layer up costs nothing to speak
  /// of.
  std::function<double(const LayerPart& part)> cycles{};
  double whole_cycles = 0;

  int64_t weight_bytes = 0;
};

}  // namespace stridewise

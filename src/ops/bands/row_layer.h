#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "core/axis.h"
#include "ops/conv/layer.h"
#include "ops/resample/pool.h"

namespace stridewise {

/// A layer that can compute some rows of its output from some rows of its input. Rows are the
/// indices of axis 2.
struct RowLayer {
  /// These give null unless every window meets the data, and the border is a constant.
  static std::shared_ptr<const RowLayer> of(const std::shared_ptr<const ConvLayer>& layer,
                                            const ConvSpecs& specs);
  static std::shared_ptr<const RowLayer> of(const Pooling& pooling, const ConvSpecs& specs);

  ConvSpecs specs;  ///< Of the whole tensors.
  Axis rows;
  double operations = 0;
  int64_t weight_bytes = 0;

  /// For a part of the tensors, whose rows have this padding. The plan must not outlive the layer.
  std::function<std::shared_ptr<const ConvPlan>(const ConvSpecs& part, const Padding& padding)>
      plan;
};

}  // namespace stridewise

// A convolution whose weights come with each run, as aclnn's do.
//
// It is checked, and its algorithms are chosen, from shapes and strides alone. A run packs the
// weights for those. It chooses again only if their values rule one out.

#pragma once

#include <optional>

#include "ops/computation.h"
#include "ops/tensor_spec.h"
#include "stridewise/conv.h"
#include "stridewise/conv_transpose.h"

namespace stridewise {

struct VaryingSpecs {
  TensorSpec x;
  TensorSpec w;
  std::optional<TensorSpec> bias;
  TensorSpec out;  ///< It has the layer's output shape and type.
};

/// The inputs are those that the specs have, in order.
Computation plan_varying(const VaryingSpecs& specs, const ConvOptions& options);
Computation plan_varying(const VaryingSpecs& specs, const ConvTransposeOptions& options);

}  // namespace stridewise

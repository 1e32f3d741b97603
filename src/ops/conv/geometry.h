// What a convolution means, apart from how it is carried out.

#pragma once

#include <bitset>
#include <cstdint>

#include "core/axis.h"
#include "stridewise/conv.h"

namespace stridewise {

/// One bit for each spatial axis.
using CausalAxes = std::bitset<max_rank>;

struct ConvGeometry {
  ConvGeometry() = default;

  /// For weights and options that have passed `check_conv_weights`.
  ConvGeometry(const Dims& input_shape, const Dims& weight_shape, const ConvOptions& options);

  Dims output_shape() const;

  /// The first of the input channels that an output channel reads.
  int64_t first_channel(int64_t filter) const { return filter / filters * channels; }

  int64_t batch = 0;
  int64_t groups = 1;
  int64_t channels = 0;  ///< Input channels in each group.
  int64_t filters = 0;   ///< Output channels in each group.
  PerAxis<Axis> axes;    ///< The spatial ones.

  /// Those along which no output may depend on a later input, not even in its last bit. A stream
  /// that is fed piece by piece relies on that.
  CausalAxes causal;
};

}  // namespace stridewise

// Deformable convolution: each tap of each window reads the image at an offset of its own.

#pragma once

#include "core/axis.h"
#include "ops/compose/composer.h"

namespace stridewise {

struct DeformTensors {
  Placeholder x;
  Placeholder w;
  Placeholder offsets;  ///< `[N, offset groups * taps * axes, ...]`, with the first axis first.
  OptionalPlaceholder bias;
  OptionalPlaceholder mask;  ///< `[N, offset groups * taps, ...]`, which scales the samples.
};

/// Lists are as for a convolution, with an entry for each spatial axis.
struct DeformOptions {
  Dims strides;
  Dims dilations;
  Pads pads;
  int64_t groups = 1;
  int64_t offset_groups = 1;
};

Placeholder deform_convolve(Composer& composer, const DeformTensors& given,
                            const DeformOptions& options);

}  // namespace stridewise

// The layers that lie between convolutions while a network trains: batch normalisation, and ReLU
// or another clip. Outputs overlap nothing, except where a function says so.

#pragma once

#include <cstdint>
#include <optional>

#include "stridewise/backward.h"
#include "stridewise/export.h"
#include "stridewise/view.h"

namespace stridewise {

/// Floating-point lists, with an entry for each channel.
template <class AnyView>
struct ChannelStatistics {
  AnyView mean;
  AnyView variance;
};

struct BatchNormOptions {
  double epsilon = 1e-5;

  /// Each moves this share of the way to the batch's mean and unbiased variance.
  std::optional<ChannelStatistics<MutableView>> running = std::nullopt;
  double momentum = 0.1;
};

/// Normalises each channel of `[N, C, ...]` by its own mean and population variance, which `batch`
/// receives, and then scales and shifts it.
STRIDEWISE_API void batch_norm_into(const MutableView& out,
                                    const ChannelStatistics<MutableView>& batch, const View& x,
                                    const View& scale, const View& bias,
                                    const BatchNormOptions& options = {});

/// The gradients of the input, scale and bias of that.
STRIDEWISE_API void batch_norm_backward_into(const GradientViews& out, const View& dy,
                                             const View& x, const View& scale,
                                             const ChannelStatistics<View>& batch,
                                             double epsilon = 1e-5);

/// The length of the uint32 mask for this many elements. It takes about a bit for each.
STRIDEWISE_API int64_t clip_mask_size(int64_t elements);

/// Clips contiguous float32, perhaps in place, and marks the elements that reach a finite bound.
/// The gradient then needs neither `x` nor `out`. Only this process can read the mask.
STRIDEWISE_API void clip_into(const MutableView& out, const MutableView& mask, const View& x,
                              float low, float high);

/// `dy`, with zeros for the elements that `clip_into` marked. It may work in place too.
STRIDEWISE_API void clip_backward_into(const MutableView& dx, const View& dy, const View& mask);

}  // namespace stridewise

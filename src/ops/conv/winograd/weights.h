#pragma once

#include <cstdint>
#include <vector>

#include "kernels/winograd/float.h"
#include "ops/conv/weights.h"
#include "ops/conv/winograd/scheme.h"
#include "runtime/memory.h"

namespace stridewise {

/// Weights at the points of a scheme, as `[group][panel][point][segment][channel][filter]`.
/// Segments that are skipped take no room.
class WinogradWeights {
 public:
  struct Format {
    Format(const ConvProblem& problem, const WinogradScheme& scheme, const WinogradShape& shape);

    struct Window {
      Interleaving segments;
      int points;  ///< Or the taps, if they are kept.
      bool keeps_taps;

      bool operator==(const Window&) const = default;
    };

    bool operator==(const Format&) const = default;

    int64_t groups;
    Isa isa;
    bool skips_short_segments;    ///< As in `WinogradShape`.
    std::vector<Window> windows;  ///< For the axes that have more than one tap.
  };

  WinogradWeights(const ConvWeights& source, const Format& format);

  /// The panel that starts at `filter`.
  const float* weights(int64_t group, int64_t filter) const {
    return weights_.as<float>() + (group * padded_filters_ + filter) * per_filter_;
  }

  const float* bias(int64_t group, int64_t filter) const {
    return bias_.data() + group * padded_filters_ + filter;
  }

  const std::vector<kernels::DepthRun>& runs() const { return runs_; }

 private:
  std::vector<kernels::DepthRun> runs_;
  int64_t padded_filters_;
  int64_t per_filter_;
  Buffer weights_;
  std::vector<float> bias_;
};

}  // namespace stridewise

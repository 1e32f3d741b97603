// Tells which channels of a weight gradient Winograd computed less accurately than plain sums must.
//
// As in the forward pass, each element must be within 1e-4 of its own scale, which here is the sum
// of |dy| * |x| over its own terms. That is at least its part over a sample of the pixels, which
// plain sums give. The errors come from whole tiles, and are of two kinds:
//
//   - Unrelated ones add up as the root of a sum of |dy|^2 * |x|^2. That is at most the product of
//     the two channels' 4-norms, which are tallied while they are transformed.
//   - Where many tiles are alike, so are their errors. Those grow with the sums at the points.
//
// Over 25,000 pixels of about 1 the norms' product is about 400, and a sample of 600 pixels has a
// scale of about 400, where 12 would do. A channel that is zero but for a few pixels has a sample
// of 0, and is *refused*. So is every channel that meets a gradient with a large enough outlier.
// The gradients of a trained network often have those.

#pragma once

#include <cstdint>
#include <vector>

#include "kernels/gradient/gradient.h"
#include "ops/conv/backward/problem.h"
#include "ops/conv/backward/tiles.h"

namespace stridewise {

/// How large each channel of a tensor is. Each split has tallies of its own.
class ChannelTallies {
 public:
  ChannelTallies(int64_t splits, int64_t groups, int64_t channels, Isa isa);

  /// `first_channel` starts a vector.
  void add(const kernels::PixelRows& rows, int64_t split, int64_t group, int64_t first_channel);

  /// Infinite for a channel that is not finite, or is near either end of float32's range.
  float norm(int64_t group, int64_t channel) const;

 private:
  Isa isa_;
  int64_t group_pitch_;
  int64_t split_pitch_;
  std::vector<double> powers_;
  std::vector<float> peaks_;
};

struct GradientTallies {
  /// Tasks tally the channels of `x` in whole multiples of `granule`.
  GradientTallies(const GradientProblem& problem, int64_t split_count, int64_t granule);

  float* largest_sums(int64_t split, int64_t group, int64_t channel) {
    return &sums[((group * channels + channel) * splits + split) * filters];
  }

  ChannelTallies x;
  ChannelTallies dy;

  int64_t channels;
  int64_t splits;
  int64_t filters;

  /// `[group][channel][split][filter]`: the most that the sum at any one point adds to a tap.
  std::vector<float> sums;
};

/// The same problem over evenly spaced pixels, with a `dw` of float32 whose filters lie side by
/// side.
GradientProblem sample_of(const GradientProblem& problem);

class GradientGuard {
 public:
  /// Takes the sample, for a scheme that errs `amplification` times more than plain sums.
  GradientGuard(const GradientProblem& problem, const GradientOperands& operands,
                double amplification, int threads);

  /// Whether few channels would be refused, if all the pixels were like those of the sample.
  bool expects_to_accept() const;

  /// Empty if there are none.
  ChannelChoice refused(const GradientTallies& tallies) const { return refused(tallies, 1); }

 private:
  ChannelChoice refused(const GradientTallies& tallies, double factor) const;

  GradientProblem sample_;
  const GradientOperands& operands_;
  double amplification_;
  double pixels_;
  Tensor scales_;
};

}  // namespace stridewise

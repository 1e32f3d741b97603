// What a Winograd scheme is likely to cost, and so which to use.
//
// Take 64 filters of 3x3 over 64 channels of 56x56, channels-last, on AVX2 with the generic rates
// and 512 KB of second-level cache. Tiles of 4x4 outputs have 6x6 = 36 points, and there are 14x14
// = 196 of them. The channels are 8 vectors, and so are the filters. A block of 22 tiles takes, in
// cycles:
//
//     products          36 points x 64 channels x 8 vectors x 22 tiles x 0.53       215,000
//     register tiles    36 points x 4 panels x 4 rounds of tiles x 33                 19,000
//     weights           36 x 64 x 64 x 4 B = 590 KB, x 0.05, of which 30% shows        9,000
//     input transform   22 tiles x 1,880                                              41,000
//     output transform  22 tiles x 1,690                                              37,000
//
// Nine such blocks make 2.9 million, or 3.4 with the margin that a close call must clear. The
// direct algorithm's products alone take 56 x 56 x 64 x 9 x 8 x 0.53 = 7.7 million.
//
// The block's transformed input and one panel's sums take 250 KB. Twice as many tiles would fetch
// the weights half as often, but would overflow the cache, which costs more.

#pragma once

#include <cstdint>
#include <optional>

#include "ops/conv/weights.h"
#include "ops/conv/winograd/scheme.h"

namespace stridewise {

/// A scheme, and how many of its steps are transformed and multiplied together as a block. That
/// number depends on the thread count, and changes no result.
struct WinogradEstimate {
  WinogradScheme scheme;
  int64_t block_steps;
  double cycles;  ///< Until the last thread finishes.
};

/// Nothing if the scheme would need too much memory.
std::optional<WinogradEstimate> estimate_winograd(const ConvProblem& problem,
                                                  const WinogradScheme& scheme, WeightUse use,
                                                  int threads);

/// The scheme that is cheapest on one thread.
std::optional<WinogradEstimate> choose_winograd(const ConvProblem& problem, WeightUse use);

}  // namespace stridewise

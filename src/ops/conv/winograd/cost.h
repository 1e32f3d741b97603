// What a Winograd scheme is likely to cost, and so which to use.
//
// Take 64 filters of 3x3 over 64 channels of 56x56, channels-last, on AVX2 with the generic rates
// and 512 KB of second-level cache. Tiles of 4x4 outputs have 6x6 = 36 points, and there are 14x14
// = 196 of them. The channels are 8 vectors, and so are the filters. A block of 25 tiles takes, in
// cycles:
//
//     products          36 points x 64 channels x 8 vectors x 25 tiles x 0.53       244,000
//     register tiles    36 points x 4 panels x 5 rounds of tiles x 33                 24,000
//     fetches           590 KB of weights and 160 KB of misses, x 0.05; 30% shows     11,000
//     input and guard   25 tiles x 2,480                                              62,000
//     output transform  25 tiles x 1,690                                              42,000
//
// The layer is 7.9 such blocks, which make 3.0 million, or 3.5 with the margin that a close call
// must clear. The direct algorithm's products alone take 56 x 56 x 64 x 9 x 8 x 0.53 = 7.7 million.
//
// The block's transformed input and one panel's sums take 290 KB, just over the half of the cache
// at which misses begin. A larger block would fetch the weights less often, but miss far more.

#pragma once

#include <cmath>
#include <optional>

#include "ops/conv/tiling/schedule.h"
#include "ops/conv/weights.h"
#include "ops/conv/winograd/scheme.h"

namespace stridewise {

/// A scheme and its tasks. Their blocks are `[group, step]`: steps that are transformed and
/// multiplied together. How many depends on the thread count, and changes no result.
struct WinogradEstimate : Schedule {
  WinogradScheme scheme;
};

/// Nothing if the scheme would need too much memory, or clearly cannot keep to `budget` cycles.
std::optional<WinogradEstimate> estimate_winograd(const ConvProblem& problem,
                                                  const WinogradScheme& scheme, WeightUse use,
                                                  int threads, double budget = HUGE_VAL);

/// Less than any scheme takes.
double least_winograd_cycles(const ConvProblem& problem);

/// The scheme that is cheapest on one thread.
std::optional<WinogradEstimate> choose_winograd(const ConvProblem& problem, WeightUse use);

}  // namespace stridewise

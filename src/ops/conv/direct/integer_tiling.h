// Which kernel a direct integer convolution uses, and how its work is cut into tasks.

#pragma once

#include <cstdint>

#include "core/dtype.h"
#include "ops/conv/integer_weights.h"
#include "ops/conv/tiling/driver.h"

namespace stridewise {

/// What follows from the problem alone.
struct IntegerTiling {
  IntegerTiling(const ConvProblem& problem, const kernels::IntegerKernelSet& set, Lanes lanes_hold);

  /// How many neighbouring words of input a step multiplies.
  int64_t step_words() const { return kernel.step_words * group_words; }

  int64_t word_elements() const {
    return step_words() * integer_word_bytes / element_bytes(kernel.input);
  }
  bool widens_bytes() const { return element_bytes(kernel.weights) > element_bytes(kernel.input); }

  Lanes lanes;
  int64_t lane_count;
  kernels::IntegerKernel kernel;
  const IntegerSkipping::Kernel& skipping;
  InputFormat input;
  int64_t reach;      ///< How many of a word's elements may have weights.
  WordFormat format;  ///< But for what depends on the gathered input.
  bool multiplies_twice;

  /// Where lanes are channels, how many words a group's make. A step takes them all.
  int64_t group_words = 1;
};

Schedule integer_schedule(const ConvProblem& problem, const ConvWeights& weights,
                          const IntegerTiling& tiling, int threads);

}  // namespace stridewise

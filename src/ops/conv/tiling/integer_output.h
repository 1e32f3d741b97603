// Gives an integer kernel somewhere to put a task's results: the output itself, if its channels are
// adjacent and the kernel's lanes hold those, and otherwise scratch, which is then copied out.

#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/conv/tiling/integer_input.h"

namespace stridewise {

class IntegerOutput {
 public:
  /// If lanes are pixels, scratch has the gaps that the rows of `input` have.
  IntegerOutput(const ConvProblem& problem, const IntegerCut& cut, Lanes lanes,
                const IntegerInput& input);

  static IntegerTaskCost cost(const ConvProblem& problem, const IntegerCut& cut, Lanes lanes);

  /// Of the target, in bytes, for `[pixel axes..., filter]`.
  const Dims& strides() const { return is_direct_ ? output_strides_ : scratch_strides_; }

  /// The results from a block's first to its last in one plane, gaps included.
  int64_t plane_length(const Dims& counts) const;

  int64_t scratch_bytes() const { return is_direct_ ? 0 : scratch_bytes_; }

  /// Where the share's first result goes.
  std::byte* target(std::byte* out, const IntegerShare& share, std::byte* scratch) const {
    return is_direct_ ? out + offset_of(share) : scratch;
  }

  void finish(std::byte* out, const IntegerShare& share, const std::byte* scratch) const;

 private:
  int64_t offset_of(const IntegerShare& share) const;

  Isa isa_;
  int64_t element_bytes_;
  int64_t group_filters_;
  bool is_direct_;
  Dims output_strides_;
  Dims scratch_strides_;
  int64_t scratch_bytes_;
};

}  // namespace stridewise

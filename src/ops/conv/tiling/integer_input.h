// Brings a task's codes to scratch, borders and all, in the layout and type that its kernel takes.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ops/conv/tiling/gather.h"
#include "ops/conv/tiling/integer_schedule.h"

namespace stridewise {

class IntegerInput {
 public:
  /// Each channel is a plane if lanes are pixels, and otherwise channels are interleaved. Kernels
  /// may read a few vectors past the end. `dtype` is int8, uint8 or int16.
  IntegerInput(const ConvProblem& problem, const IntegerCut& cut, Lanes lanes, DType dtype);

  /// How far apart neighbouring outputs' windows lie in a plane: 1 or 2.
  static int64_t plane_step(const ConvProblem& problem);

  static IntegerTaskCost cost(const ConvProblem& problem, const IntegerCut& cut, Lanes lanes,
                              DType dtype);

  /// Among the gathered codes. Those of int16 have had it taken off.
  int32_t zero_point() const;

  /// In elements, for `[outputs along each pixel axis..., channel]`.
  Dims strides() const;

  /// Where each tap reads, in elements from the first.
  std::vector<int64_t> tap_offsets() const;

  int64_t scratch_bytes() const { return element_bytes_ == 1 ? room_ : 3 * room_; }

  /// The result starts where `scratch` does.
  void gather(const std::byte* x, const IntegerShare& share, std::byte* scratch) const;

 private:
  Isa isa_;
  DType dtype_;
  int64_t element_bytes_;
  Scalar fill_;
  int32_t source_zero_point_;
  int64_t group_channels_;
  int64_t source_channel_stride_;

  std::vector<GatheredAxis> axes_;
  int64_t channel_stride_ = 1;
  int64_t elements_ = 0;
  int64_t room_ = 0;  // The elements, and what may be read after them.
};

}  // namespace stridewise

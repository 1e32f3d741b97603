// A separable filter on any views. Tensors whose pixels have gaps, or whose type has no kernel, go
// through a dense copy in scratch memory.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/elementwise/map.h"
#include "ops/resample/rows.h"

namespace stridewise {

class ResamplePlan {
 public:
  static constexpr std::string_view name = "separable";

  /// `out` has the type of `x` and is not empty.
  ResamplePlan(const TensorSpec& x, const TensorSpec& out, SeparableFilter filter);

  int64_t scratch_bytes() const { return scratch_bytes_; }

  /// Views laid out as planned, which do not overlap. `scratch` starts a cache line.
  void run(const View& x, const MutableView& out, std::byte* scratch) const;
  void run(const Operands& operands) const {
    run(operands.inputs[0], operands.outputs[0], operands.scratch);
  }

 private:
  // A tensor's dense stand-in. Without a conversion it is copied, which keeps every bit.
  struct Staging {
    int64_t offset;
    std::optional<MapPlan> conversion;
  };

  int64_t reserve(int64_t bytes);
  std::optional<Staging> stage_if_needed(TensorSpec& tensor, int first_row_axis, bool is_output);

  Dims order_;  // The axes, outermost in memory first.
  DType working_type_;
  Scalar fill_;
  std::optional<Staging> input_;
  std::optional<Staging> output_;
  std::optional<RowResampler> rows_;  // Absent if the input is empty, or nothing is filtered.
  int64_t rows_scratch_ = 0;
  int64_t scratch_bytes_ = 0;
};

}  // namespace stridewise

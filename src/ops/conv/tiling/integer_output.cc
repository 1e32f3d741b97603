#include "ops/conv/tiling/integer_output.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "kernels/copy/copy.h"

namespace stridewise {
namespace {

bool has_adjacent_channels(const ConvProblem& problem) {
  return problem.channel_strides.output == 1 || problem.groups * problem.filters == 1;
}

}  // namespace

IntegerOutput::IntegerOutput(const ConvProblem& problem, const IntegerCut& cut, Lanes lanes,
                             const IntegerInput& input)
    : isa_(problem.isa),
      element_bytes_(element_bytes(problem.output_dtype)),
      group_filters_(problem.filters),
      is_direct_(lanes != Lanes::pixels && has_adjacent_channels(problem)) {
  const int64_t filters = cut.groups * cut.filters;
  const Dims pixel_strides = dense_strides(cut.extents);
  for (int axis = 0; axis < cut.extents.size(); ++axis) {
    output_strides_.push_back(problem.axes[axis].strides.output * element_bytes_);
    const int64_t stride = lanes == Lanes::pixels
                               ? input.strides()[axis] / IntegerInput::plane_step(problem)
                               : pixel_strides[axis] * filters;
    scratch_strides_.push_back(stride * element_bytes_);
  }

  const int64_t plane = lanes == Lanes::pixels
                            ? round_up(plane_length(cut.extents), cache_line_bytes)
                            : element_count(cut.extents);
  output_strides_.push_back(problem.channel_strides.output * element_bytes_);
  scratch_strides_.push_back((lanes == Lanes::pixels ? plane : 1) * element_bytes_);
  scratch_bytes_ = round_up(byte_count({filters, plane}, problem.output_dtype), cache_line_bytes);
}

int64_t IntegerOutput::plane_length(const Dims& counts) const {
  int64_t last = 0;
  for (int axis = 0; axis < counts.size(); ++axis) {
    last += (counts[axis] - 1) * scratch_strides_[axis];
  }
  return last / element_bytes_ + 1;
}

IntegerTaskCost IntegerOutput::cost(const ConvProblem& problem, const IntegerCut& cut,
                                    Lanes lanes) {
  const bool is_interleaved = has_adjacent_channels(problem);
  if (is_interleaved && lanes != Lanes::pixels) {
    return {0, 0};
  }

  const auto width = static_cast<double>(element_bytes(problem.output_dtype));
  const double row = static_cast<double>(cut.extents.back()) * width;
  const double plane = static_cast<double>(element_count(cut.extents)) * width;
  const auto filters = static_cast<double>(cut.groups * cut.filters);
  const double per_byte =
      lanes != Lanes::pixels          ? cycles_per_moved_byte(true, plane, filters * width)
      : is_interleaved && filters > 1 ? cycles_per_moved_byte(true, filters * width, row)
                                      : cycles_per_moved_byte(false, row, 1);
  return {plane * filters * per_byte, plane * filters};
}

int64_t IntegerOutput::offset_of(const IntegerShare& share) const {
  int64_t offset =
      (share.first_group * group_filters_ + share.first_filter) * output_strides_.back();
  for (int axis = 0; axis < share.block.start.size(); ++axis) {
    offset += share.block.start[axis] * output_strides_[axis];
  }
  return offset;
}

void IntegerOutput::finish(std::byte* out, const IntegerShare& share,
                           const std::byte* scratch) const {
  if (is_direct_) {
    return;
  }

  kernels::Box box;
  box.cell = element_bytes_;
  box.rank = output_strides_.size();
  for (int axis = 0; axis < box.rank; ++axis) {
    box.loops[axis] = {axis < box.rank - 1 ? share.block.count[axis] : share.groups * share.filters,
                       scratch_strides_[axis], output_strides_[axis]};
  }
  kernels::table<kernels::CopyKernels>(isa_).copy(box, scratch, out + offset_of(share));
}

}  // namespace stridewise

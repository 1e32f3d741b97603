#include "ops/conv/tiling/integer_input.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "kernels/gemm/integer.h"
#include "kernels/map/convert.h"

namespace stridewise {
namespace {

constexpr int64_t overhang = 3 * cache_line_bytes;

constexpr double cycles_per_gather = 600;
constexpr double cycles_per_converted_byte = 0.02;
constexpr double cycles_per_row_border = 2;

}  // namespace

IntegerInput::IntegerInput(const ConvProblem& problem, const IntegerCut& cut, Lanes lanes,
                           DType dtype)
    : isa_(problem.isa),
      dtype_(dtype),
      element_bytes_(element_bytes(dtype)),
      fill_(problem.fill),
      source_zero_point_(problem.input_zero_point),
      group_channels_(problem.channels),
      source_channel_stride_(problem.channel_strides.input) {
  const int rank = problem.axes.size();
  const bool is_planar = lanes == Lanes::pixels;
  const int64_t channels = cut.groups * problem.channels;

  Dims shape;
  for (int axis = 0; axis < rank; ++axis) {
    axes_.emplace_back(problem.axes[axis], cut.extents[axis],
                       is_planar && (axis < rank - 1 || plane_step(problem) == 1));
    shape.push_back(axes_.back().slots);
  }

  // A kernel takes a plane as one long row, so every row must start on a step. One that loads
  // channels wants them aligned.
  if (is_planar) {
    shape.back() = round_up(shape.back(), plane_step(problem));
    channel_stride_ = element_count(shape);
  }
  const int64_t vector_bytes = 4 * kernels::table<kernels::IntegerConvKernels>(isa_).lanes;
  shape.push_back(is_planar ? 1 : round_up(channels, lanes == Lanes::channels ? vector_bytes : 1));

  const Dims strides = dense_strides(shape);
  for (int axis = 0; axis < rank; ++axis) {
    axes_[axis].stride = strides[axis];
  }
  elements_ = element_count({element_count(shape), is_planar ? channels : 1});
  room_ = round_up(elements_, cache_line_bytes) + overhang;
}

int64_t IntegerInput::plane_step(const ConvProblem& problem) {
  const Axis& last = problem.axes.back().axis;
  return last.stride == 2 && last.dilation == 1 && last.kernel >= 2 ? 2 : 1;
}

IntegerTaskCost IntegerInput::cost(const ConvProblem& problem, const IntegerCut& cut, Lanes lanes,
                                   DType dtype) {
  const Axis& last = problem.axes.back().axis;
  const bool is_planar = lanes == Lanes::pixels;
  const bool transposes = is_planar == problem.has_interleaved_input();
  const int64_t channels = cut.groups * problem.channels;
  const double row = static_cast<double>(cut.extents.back() * std::min(last.stride, last.kernel));
  const double bytes =
      InputGather::input_pixels(problem, cut.extents) * static_cast<double>(channels);

  // Whole pixels are copied a row at a time.
  const double across = static_cast<double>(channels);
  double per_byte = is_planar ? cycles_per_moved_byte(transposes, row, across)
                    : !transposes && cut.groups == problem.groups && lanes == Lanes::filters
                        ? cycles_per_moved_byte(false, row * across, 1)
                        : cycles_per_moved_byte(transposes, across, row);
  per_byte += is_planar && last.is_padded() ? cycles_per_row_border / row : 0;

  const auto width = static_cast<double>(element_bytes(dtype));
  per_byte += dtype != problem.input_dtype ? cycles_per_converted_byte * width : 0;
  return {cycles_per_gather + bytes * per_byte, bytes * width};
}

int32_t IntegerInput::zero_point() const {
  if (dtype_ == DType::int16) {
    return 0;
  }
  return source_zero_point_ + (dtype_ == fill_.dtype() ? 0 : dtype_ == DType::uint8 ? 128 : -128);
}

Dims IntegerInput::strides() const {
  Dims strides;
  for (const GatheredAxis& axis : axes_) {
    strides.push_back(axis.slots_per_output * axis.stride);
  }
  strides.push_back(channel_stride_);
  return strides;
}

std::vector<int64_t> IntegerInput::tap_offsets() const {
  std::vector<int64_t> offsets = {0};
  for (const GatheredAxis& axis : axes_) {
    refine(offsets, axis.source.axis.kernel,
           [&](int64_t tap) { return axis.tap_slots[tap] * axis.stride; });
  }
  return offsets;
}

void IntegerInput::gather(const std::byte* x, const IntegerShare& share, std::byte* scratch) const {
  std::byte* codes = scratch + scratch_bytes() - room_;
  const int64_t channels = share.groups * group_channels_;
  gather_block(axes_, {channels, channels, source_channel_stride_, channel_stride_}, share.block,
               fill_, isa_, x + share.first_group * group_channels_ * source_channel_stride_,
               codes);

  if (dtype_ == DType::int16) {
    kernels::table<kernels::ConvertKernels>(isa_).center_to_int16(
        fill_.dtype(), codes, source_zero_point_, reinterpret_cast<int16_t*>(scratch), elements_);
  } else if (dtype_ != fill_.dtype()) {
    kernels::table<kernels::IntegerConvKernels>(isa_).flip_signs(codes, elements_);
  }
}

}  // namespace stridewise

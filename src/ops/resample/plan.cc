#include "ops/resample/plan.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "ops/elementwise/unary.h"
#include "ops/pad/pad.h"
#include "ops/shape/rearrange.h"
#include "ops/shape/rules.h"
#include "runtime/memory.h"

namespace stridewise {
namespace {

DType working_type(DType dtype, Combine combine) {
  const bool is_byte = dtype == DType::int8 || dtype == DType::uint8;
  if (combine == Combine::copy || (combine == Combine::maximum && is_byte)) {
    return dtype;
  }
  return is_byte || compute_type(dtype) == DType::float32 ? DType::float32 : DType::float64;
}

const kernels::Resampler& resampler_for(DType dtype, Combine combine) {
  const auto& table = kernels::table<kernels::ResampleKernels>();
  const int64_t bytes = element_bytes(dtype);
  if (combine == Combine::copy) {
    return bytes == 1   ? table.copy_8
           : bytes == 2 ? table.copy_16
           : bytes == 4 ? table.copy_32
                        : table.copy_64;
  }
  if (combine == Combine::sum) {
    return bytes == 4 ? table.sum_float32 : table.sum_float64;
  }
  if (bytes == 1) {
    return dtype == DType::int8 ? table.max_int8 : table.max_uint8;
  }
  return bytes == 4 ? table.max_float32 : table.max_float64;
}

// Starting each of such rows would take longer than to copy both tensors to channels-last.
bool has_short_rows(const TensorSpec& x, const TensorSpec& out) {
  constexpr int64_t short_row = 32;
  constexpr int64_t many_channels = 16;
  return x.rank() > 2 && std::max(x.shape.back(), out.shape.back()) <= short_row &&
         std::min(x.shape[1], out.shape[1]) >= many_channels;
}

// If the layouts differ, the smaller tensor is the one that is copied.
Dims memory_order(const TensorSpec& x, const TensorSpec& out) {
  const TensorSpec& larger = element_count(out.shape) > element_count(x.shape) ? out : x;
  return layout_like(larger.shape, larger.strides) == Layout::channels_last ||
                 has_short_rows(x, out)
             ? channels_last_order(x.rank())
             : all_axes(x.rank());
}

// An axis of size 1 may have any stride, so it gets one that cannot overflow.
TensorSpec permuted(const TensorSpec& tensor, const Dims& order) {
  TensorSpec result = {tensor.dtype, {}, {}};
  for (const int64_t axis : order) {
    result.shape.push_back(tensor.shape[axis]);
    result.strides.push_back(tensor.shape[axis] == 1 ? 0 : tensor.strides[axis]);
  }
  return result;
}

bool changes_nothing(const AxisFilter& filter, int64_t size) {
  bool same = std::ssize(filter.taps) == size;
  for (int64_t output = 0; same && output < size; ++output) {
    same = filter.taps[output].first == output && filter.taps[output].count == 1 &&
           filter.weight(output, 0) == 1;
  }
  return same;
}

// As a cast would, so an integer type saturates.
Scalar cast_to(DType dtype, double value) {
  uint64_t code = 0;
  RowConverter(dtype, DType::float64).store(&value, &code, 1, 1);
  return Scalar::from_code(dtype, code);
}

}  // namespace

ResamplePlan::ResamplePlan(const TensorSpec& x, const TensorSpec& out, SeparableFilter filter)
    : order_(memory_order(x, out)),
      working_type_(working_type(x.dtype, filter.combine)),
      fill_(cast_to(x.dtype, filter.fill)) {
  std::vector<AxisFilter> ordered;
  for (const int64_t axis : order_) {
    AxisFilter& entry = filter.axes[axis];
    ordered.push_back(changes_nothing(entry, x.shape[axis]) ? AxisFilter{} : std::move(entry));
  }
  filter.axes = std::move(ordered);

  const int along = row_axis(filter);
  if (along < 0 || element_count(x.shape) == 0) {
    return;
  }

  TensorSpec source = permuted(x, order_);
  TensorSpec destination = permuted(out, order_);
  input_ = stage_if_needed(source, along, /*is_output=*/false);
  output_ = stage_if_needed(destination, along, /*is_output=*/true);

  const kernels::Resampler& resampler = resampler_for(working_type_, filter.combine);
  const Scalar working_fill = cast_to(working_type_, filter.fill);
  rows_.emplace(source, destination, std::move(filter), resampler, working_fill);
  rows_scratch_ = reserve(rows_->scratch_bytes());
}

int64_t ResamplePlan::reserve(int64_t bytes) {
  const std::optional<int64_t> end = narrow(Wide{scratch_bytes_} + bytes + cache_line_bytes - 1);
  if (!end) {
    fail("the tensors are too large: their scratch memory overflows 64 bits");
  }
  return std::exchange(scratch_bytes_, *end - *end % cache_line_bytes);
}

// Replaces `tensor` with its stand-in, if it needs one.
std::optional<ResamplePlan::Staging> ResamplePlan::stage_if_needed(TensorSpec& tensor,
                                                                   int first_row_axis,
                                                                   bool is_output) {
  const bool converts = tensor.dtype != working_type_;
  if (!converts && RowResampler::takes(tensor, first_row_axis)) {
    return std::nullopt;
  }

  const TensorSpec given = std::exchange(tensor, TensorSpec::dense(working_type_, tensor.shape));
  Staging staging = {reserve(byte_count(tensor.shape, working_type_)), std::nullopt};
  if (converts && !is_output) {
    staging.conversion = plan_cast(given, tensor, {});
  } else if (converts) {
    staging.conversion = is_floating_point(given.dtype)
                             ? plan_cast(tensor, given, {})
                             : Unary{Unary::Kind::round}.plan(tensor, given);
  }
  return staging;
}

void ResamplePlan::run(const View& x, const MutableView& out, std::byte* scratch) const {
  if (x.size() == 0) {
    fill_into(out, fill_);
    return;
  }
  if (!rows_) {
    copy_unchecked(out, x);
    return;
  }

  const View source = x.permute(order_);
  const MutableView destination = out.permute(order_);
  const auto stand_in = [&](const Staging& staging, const View& tensor) {
    return MutableView::from_pointer(scratch + staging.offset, working_type_, tensor.shape());
  };
  const auto transfer = [](const Staging& staging, const View& from, const MutableView& to) {
    if (staging.conversion) {
      staging.conversion->run({from}, to);
    } else {
      copy_unchecked(to, from);
    }
  };

  if (input_) {
    transfer(*input_, source, stand_in(*input_, source));
  }
  rows_->run(input_ ? scratch + input_->offset : static_cast<const std::byte*>(x.data()),
             output_ ? scratch + output_->offset : static_cast<std::byte*>(out.data()),
             scratch + rows_scratch_);
  if (output_) {
    transfer(*output_, stand_in(*output_, destination), destination);
  }
}

}  // namespace stridewise

#include "ops/resample/plan.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "kernels/convert.h"
#include "ops/numbers.h"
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
  return is_floating_point(dtype) && dtype != DType::float64 ? DType::float32 : DType::float64;
}

const kernels::Resampler& resampler_for(DType dtype, Combine combine) {
  const auto& table = kernels::table<kernels::ResampleKernels>();
  switch (element_bytes(dtype)) {
    case 1:
      return dtype == DType::int8 ? table.max_int8 : table.max_uint8;
    case 2:
      return table.max_int16;
    case 4:
      return combine == Combine::sum ? table.sum_float32 : table.max_float32;
    default:
      return combine == Combine::sum ? table.sum_float64 : table.max_float64;
  }
}

// Either tensor can speak for channels-last, since one with a single pixel has no layout.
Dims memory_order(const TensorSpec& x, const TensorSpec& out) {
  Dims order = all_axes(x.rank());
  if (layout_like(x.shape, x.strides) == Layout::channels_last ||
      layout_like(out.shape, out.strides) == Layout::channels_last) {
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  }
  return order;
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

bool is_dense_from(const TensorSpec& tensor, int first_axis) {
  const Dims dense = dense_strides(tensor.shape);
  for (int axis = first_axis; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != dense[axis]) {
      return false;
    }
  }
  return true;
}

bool changes_nothing(const AxisFilter& filter, int64_t size) {
  bool same = std::ssize(filter.taps) == size;
  for (int64_t output = 0; same && output < size; ++output) {
    same = filter.taps[output].first == output && filter.taps[output].count == 1 &&
           filter.weight(output, 0) == 1;
  }
  return same;
}

// Between a tensor's type and its working type, either way.
void convert(DType from, const std::byte* source, DType to, std::byte* destination, int64_t count) {
  if (from == to) {
    return;
  }

  const auto& halves = kernels::table<kernels::ConvertKernels>();
  if (to == DType::float32) {
    halves.widen(from, source, reinterpret_cast<float*>(destination), count);
  } else if (from == DType::float32) {
    halves.narrow(to, reinterpret_cast<const float*>(source), destination, count);
  } else {
    const int64_t source_bytes = element_bytes(from);
    const int64_t destination_bytes = element_bytes(to);
    for (int64_t index = 0; index < count; ++index) {
      store_number(to, destination + index * destination_bytes,
                   load_number(from, source + index * source_bytes));
    }
  }
}

}  // namespace

ResamplePlan::ResamplePlan(const TensorSpec& x, const TensorSpec& out, SeparableFilter filter)
    : order_(memory_order(x, out)),
      working_type_(working_type(x.dtype, filter.combine)),
      fill_(nearest_element(x.dtype, filter.fill)) {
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
  input_ = stage_if_needed(source, along);
  output_ = stage_if_needed(destination, along);

  const kernels::Resampler& resampler = resampler_for(working_type_, filter.combine);
  const Scalar working_fill = nearest_element(working_type_, filter.fill);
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

std::optional<ResamplePlan::Staging> ResamplePlan::stage_if_needed(TensorSpec& tensor,
                                                                   int first_row_axis) {
  const bool converts = tensor.dtype != working_type_;
  if (!converts && is_dense_from(tensor, first_row_axis)) {
    return std::nullopt;
  }

  const int64_t dense = reserve(byte_count(tensor.shape, tensor.dtype));
  tensor = TensorSpec::dense(working_type_, tensor.shape);
  return Staging{dense, converts ? reserve(byte_count(tensor.shape, working_type_)) : dense};
}

void ResamplePlan::run(const View& x, const MutableView& out, std::byte* scratch) const {
  const DType dtype = x.dtype();
  if (x.size() == 0) {
    fill_into(out, fill_);
    return;
  }
  if (!rows_) {
    copy_unchecked(out, x);
    return;
  }

  const auto* source = static_cast<const std::byte*>(x.data());
  if (input_) {
    const View ordered = x.permute(order_);
    std::byte* dense = scratch + input_->dense;
    copy_unchecked(MutableView::from_pointer(dense, dtype, ordered.shape()), ordered);
    convert(dtype, dense, working_type_, scratch + input_->working, x.size());
    source = scratch + input_->working;
  }

  auto* destination = output_ ? scratch + output_->working : static_cast<std::byte*>(out.data());
  rows_->run(source, destination, scratch + rows_scratch_);

  if (output_) {
    const MutableView ordered = out.permute(order_);
    std::byte* dense = scratch + output_->dense;
    convert(working_type_, destination, dtype, dense, out.size());
    copy_unchecked(ordered, View::from_pointer(dense, dtype, ordered.shape()));
  }
}

}  // namespace stridewise

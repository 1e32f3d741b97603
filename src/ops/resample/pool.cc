#include "ops/resample/pool.h"

#include <algorithm>
#include <limits>

#include "core/arithmetic.h"
#include "core/dtype.h"

namespace stridewise {
namespace {

constexpr int max_spatial_rank = 3;

void check_type(DType dtype, PoolKind kind) {
  const bool is_byte = dtype == DType::int8 || dtype == DType::uint8;
  const bool is_float = is_floating_point(dtype) && element_bits(dtype) >= 16;
  if (!is_float && !(is_byte && kind == PoolKind::maximum)) {
    fail("x must have type ", kind == PoolKind::maximum ? "int8, uint8, " : "",
         "float16, bfloat16, float32 or float64; got ", dtype);
  }
}

Dims checked_steps(const Dims& steps, std::string_view name, int spatial_rank) {
  if (steps.empty()) {
    return Dims::repeated(spatial_rank, 1);
  }
  if (steps.size() != spatial_rank || *std::min_element(steps.begin(), steps.end()) < 1) {
    fail(name, " must have an entry of at least 1 for each of the ", spatial_rank,
         " spatial axes, got ", steps);
  }
  return steps;
}

Pads checked_pads(const PoolOptions& options, int spatial_rank) {
  const Pads none = Pads::repeated(spatial_rank, 0);
  const Pads pads = options.pads.empty() ? none : options.pads;
  if (pads.size() != spatial_rank) {
    fail("pads must have a pair for each of the ", spatial_rank, " spatial axes, got ",
         pads.size());
  }
  if (options.auto_pad != AutoPad::none && pads != none) {
    fail("pads must be zero when auto_pad is set");
  }
  for (const Padding& pad : pads) {
    if (pad.before < 0 || pad.after < 0) {
      fail("pads must not be negative, got (", pad.before, ", ", pad.after, ")");
    }
  }
  return pads;
}

}  // namespace

Pooling::Pooling(const TensorSpec& x, const PoolOptions& options)
    : options_(options), dtype_(x.dtype) {
  const int spatial_rank = x.rank() - 2;
  if (spatial_rank < 1 || spatial_rank > max_spatial_rank) {
    fail("x must have rank 3 to 5, as [N, C, ...]; got shape ", x.shape);
  }
  if (options.kernel.empty()) {
    fail("the kernel's shape must not be empty");
  }
  check_type(x.dtype, options.kind);
  const Dims kernel = checked_steps(options.kernel, "the kernel's shape", spatial_rank);
  const Dims strides = checked_steps(options.strides, "strides", spatial_rank);
  const Dims dilations = checked_steps(options.dilations, "dilations", spatial_rank);
  const Pads pads = checked_pads(options, spatial_rank);

  output_shape_ = {x.shape[0], x.shape[1]};
  for (int spatial = 0; spatial < spatial_rank; ++spatial) {
    Axis axis{.size = x.shape[spatial + 2],
              .padding = pads[spatial],
              .kernel = kernel[spatial],
              .stride = strides[spatial],
              .dilation = dilations[spatial]};
    if (options.auto_pad != AutoPad::none) {
      axis.padding = axis.automatic_padding(options.auto_pad);
    }
    axis.validate(spatial + 2);

    const bool rounds_up = options.ceil_mode && options.auto_pad == AutoPad::none;
    output_shape_.push_back(rounds_up ? axis.output_size_rounded_up() : axis.output_size());
    if (output_shape_.back() == 0) {
      fail("on axis ", spatial + 2, " the kernel spans ", axis.span(),
           ", more than the padded input's size of ", axis.padded_size());
    }
    axes_.push_back(axis);
  }
  with_context("output", [&] { element_count(output_shape_); });
}

AxisFilter Pooling::axis_filter(const Axis& axis, int64_t outputs) const {
  AxisFilter filter;
  filter.spacing = axis.dilation;
  for (int64_t output = 0; output < outputs; ++output) {
    const Run data = axis.data_in_window(output);
    filter.taps.push_back({data.index, data.count});
    if (options_.kind == PoolKind::average) {
      const int64_t divisor = options_.count_padding ? axis.taps_that_fit(output) : data.count;
      filter.weights.push_back(1 / static_cast<double>(std::max<int64_t>(divisor, 1)));
    }
  }
  return filter;
}

SeparableFilter Pooling::filter() const {
  check_table_size(*std::max_element(output_shape_.begin() + 2, output_shape_.end()), output_shape_,
                   dtype_);

  const bool is_maximum = options_.kind == PoolKind::maximum;
  SeparableFilter filter = {.combine = is_maximum ? Combine::maximum : Combine::sum,
                            .axes = std::vector<AxisFilter>(2),
                            .fill = is_maximum ? -std::numeric_limits<double>::infinity() : 0};
  for (int spatial = 0; spatial < axes_.size(); ++spatial) {
    AxisFilter axis = axis_filter(axes_[spatial], output_shape_[spatial + 2]);
    if (options_.divisor != 0) {
      // The first axis does all the dividing.
      const double weight = spatial == 0 ? 1 / static_cast<double>(options_.divisor) : 1;
      std::fill(axis.weights.begin(), axis.weights.end(), weight);
    }
    filter.axes.push_back(std::move(axis));
  }
  return filter;
}

Dims unpooled_shape(Dims pooled, const PoolOptions& window) {
  const int axes = window.kernel.size();
  if (pooled.size() != axes + 2 || window.strides.size() != axes) {
    fail("the kernel and the strides must have an entry for each spatial axis of ", pooled);
  }
  for (int axis = 0; axis < axes; ++axis) {
    const auto [before, after] = window.pads[axis];
    int64_t& size = pooled[axis + 2];
    size = narrow(Wide{size - 1} * window.strides[axis] + window.kernel[axis] - before - after)
               .value_or(-1);
  }
  return pooled;
}

SeparableFilter adaptive_pool(PoolKind kind, const TensorSpec& x, const Dims& output_shape) {
  check_type(x.dtype, kind);
  if (element_count(x.shape) == 0) {
    fail("x must not be empty, got shape ", x.shape);
  }

  int64_t longest = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] != output_shape[axis]) {
      longest = std::max({longest, x.shape[axis], output_shape[axis]});
    }
  }
  check_table_size(longest, output_shape, x.dtype);

  SeparableFilter filter = {.combine = kind == PoolKind::average ? Combine::sum : Combine::maximum,
                            .axes = std::vector<AxisFilter>(x.rank())};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.shape[axis];
    const int64_t outputs = output_shape[axis];
    if (outputs == size) {
      continue;
    }

    for (int64_t output = 0; output < outputs; ++output) {
      const int64_t first = output * size / outputs;
      const int64_t count = divide_up((output + 1) * size, outputs) - first;
      filter.axes[axis].taps.push_back({first, count});
      if (kind == PoolKind::average) {
        filter.axes[axis].weights.push_back(1 / static_cast<double>(count));
      }
    }
  }
  return filter;
}

}  // namespace stridewise

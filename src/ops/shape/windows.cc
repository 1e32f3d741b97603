#include "ops/shape/windows.h"

#include <algorithm>

#include "core/fail.h"

namespace stridewise {
namespace {

void check_steps(const Dims& steps, int axes, std::string_view name) {
  if (steps.size() != axes || std::ranges::any_of(steps, [](int64_t step) { return step < 1; })) {
    fail(name, " must have ", axes, " entries of at least 1, got ", steps);
  }
}

}  // namespace

Windows::Windows(const Dims& image, const WindowOptions& options) : kernel_(options.kernel) {
  element_count(image);
  check_steps(options.kernel, image.size(), "the kernel's shape");
  check_steps(options.strides, image.size(), "strides");
  check_steps(options.dilations, image.size(), "dilations");
  if (options.pads.size() != image.size()) {
    fail("pads must have ", image.size(), " entries, got ", options.pads.size());
  }

  for (int spatial = 0; spatial < image.size(); ++spatial) {
    const Axis axis = {.size = image[spatial],
                       .padding = options.pads[spatial],
                       .kernel = options.kernel[spatial],
                       .stride = options.strides[spatial],
                       .dilation = options.dilations[spatial]};
    axis.validate(spatial + 2);
    if (axis.output_size() == 0) {
      fail("the kernel spans ", axis.span(), " on axis ", spatial + 2, ", which has only ",
           axis.padded_size(), " elements with its padding");
    }
    axes_.push_back(axis);
    shape_.push_back(axis.output_size());
  }
  taps_ = with_context("output", [&] { return element_count(kernel_); });
  count_ = with_context("output", [&] { return element_count(shape_); });
}

Track track_of(const Axis& axis, int64_t tap) {
  const int64_t outputs = axis.output_size();
  const auto run_from = [&](int64_t output) {
    return axis.run(axis.position(output, tap), outputs - output, axis.stride);
  };

  const Run first = run_from(0);
  const int64_t before = first.is_fill ? first.count : 0;
  const Run data = before < outputs ? run_from(before) : first;
  if (data.is_fill) {
    return {{0, 0}, {outputs, 0}};
  }
  return {{data.index, data.index + (data.count - 1) * axis.stride + 1, axis.stride},
          {before, outputs - before - data.count}};
}

}  // namespace stridewise

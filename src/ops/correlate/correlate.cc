// The public functions for correlation, and the rules for their arguments.

#include "stridewise/correlate.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/device.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/names.h"
#include "core/overlap.h"
#include "core/shape.h"
#include "ops/correlate/plan.h"
#include "ops/output.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

void check_correlated_type(DType dtype, std::string_view name) {
  if (element_bits(dtype) < (is_floating_point(dtype) ? 32 : 8)) {
    fail(name, " must hold bool, integers of 8 to 64 bits, float32 or float64; got ", dtype,
         ", so use float32");
  }
}

// In the order that the entries of `origin` have. SciPy ignores the order of a list of all axes.
Dims filtered_axes(const std::optional<Dims>& given, int rank) {
  Dims axes;
  for (const int64_t number : given.value_or(Dims())) {
    const int axis = with_context("axes", [&] { return normalize_axis(number, rank); });
    if (std::ranges::count(axes, axis) > 0) {
      fail("axes must name each axis at most once, got ", *given);
    }
    axes.push_back(axis);
  }
  if (!given || axes.size() == rank) {
    axes = Dims::repeated(rank, 0);
    std::iota(axes.begin(), axes.end(), 0);
  }
  return axes;
}

PerAxis<Axis> correlation_axes(const Dims& image, const Dims& kernel,
                               const CorrelateOptions& options) {
  if (image.empty()) {
    fail("image must have at least one axis");
  }
  const Dims filtered = filtered_axes(options.axes, image.size());
  if (kernel.size() != filtered.size() || element_count(kernel) == 0) {
    fail("kernel must have ", filtered.size(), " axes, none of them empty, to filter axes ",
         filtered, " of an image of shape ", image, "; got shape ", kernel);
  }
  if (options.origin.size() != 1 && options.origin.size() != filtered.size()) {
    fail("origin must have one entry, or one for each of the ", filtered.size(),
         " filtered axes; got ", options.origin);
  }

  PerAxis<Axis> axes;
  for (const int64_t size : image) {
    axes.push_back({.size = size, .mode = options.mode});
  }
  for (int entry = 0; entry < filtered.size(); ++entry) {
    const auto is_earlier = [&](int64_t other) { return other < filtered[entry]; };
    const int64_t taps = kernel[static_cast<int>(std::ranges::count_if(filtered, is_earlier))];
    const int64_t origin = options.origin[options.origin.size() == 1 ? 0 : entry];
    if (origin < -(taps / 2) || origin > (taps - 1) / 2) {
      fail("origin must be from ", -(taps / 2), " to ", (taps - 1) / 2, " for the ", taps,
           " taps along axis ", filtered[entry], ", got ", origin);
    }

    Axis& axis = axes[static_cast<int>(filtered[entry])];
    axis.kernel = taps;
    axis.padding = {taps / 2 + origin, (taps - 1) / 2 - origin};
  }
  return axes;
}

PerAxis<Axis> checked_correlation(const View& image, const View& kernel, DType output,
                                  const CorrelateOptions& options) {
  require_cpu(image, "image");
  require_cpu(kernel, "kernel");
  check_correlated_type(image.dtype(), "image");
  check_correlated_type(output, "output");
  return correlation_axes(image.shape(), kernel.shape(), options);
}

void run_correlation(const MutableView& out, const View& image, const View& kernel,
                     const PerAxis<Axis>& axes, double fill) {
  if (out.size() > 0) {
    const CorrelationPlan plan(TensorSpec::of(image), TensorSpec::of(out), axes,
                               to_vector<double>(convert(kernel, DType::float64)), fill);
    plan.run(static_cast<const std::byte*>(image.data()), static_cast<std::byte*>(out.data()),
             Buffer(plan.scratch_bytes()).data());
  }
}

}  // namespace

Tensor correlate(const View& image, const View& kernel, const CorrelateOptions& options) {
  return with_context("correlate", [&] {
    const DType dtype = options.output.value_or(image.dtype());
    const PerAxis<Axis> axes = checked_correlation(image, kernel, dtype, options);
    Tensor out = with_context("output", [&] { return Tensor::empty(image.shape(), dtype); });
    run_correlation(out, image, kernel, axes, options.cval);
    return out;
  });
}

void correlate_into(const MutableView& out, const View& image, const View& kernel,
                    const CorrelateOptions& options) {
  with_context("correlate", [&] {
    const PerAxis<Axis> axes = checked_correlation(image, kernel, out.dtype(), options);
    require_cpu(out, "out");
    check_output(out, image.shape(), options.output.value_or(out.dtype()));
    run_correlation(out, overlap(out, image) ? copy(image) : image, kernel, axes, options.cval);
  });
}

PadMode parse_ndimage_mode(std::string_view name) {
  struct Row {
    std::string_view name;
    PadMode mode;
  };
  static constexpr auto modes = std::to_array<Row>({{"reflect", PadMode::symmetric},
                                                    {"constant", PadMode::constant},
                                                    {"nearest", PadMode::edge},
                                                    {"mirror", PadMode::reflect},
                                                    {"wrap", PadMode::wrap},
                                                    {"grid-mirror", PadMode::symmetric},
                                                    {"grid-constant", PadMode::constant},
                                                    {"grid-wrap", PadMode::wrap}});
  return find_by_name(modes, name, "mode").mode;
}

}  // namespace stridewise

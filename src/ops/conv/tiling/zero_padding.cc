#include "ops/conv/tiling/zero_padding.h"

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "ops/conv/arguments.h"
#include "ops/finite.h"

namespace stridewise {
namespace {

// Found once, and kept with the weights' packed forms.
struct Finiteness {
  struct Format {
    bool operator==(const Format&) const = default;
  };

  Finiteness(const ConvWeights& weights, Format /*format*/)
      : holds(all_finite(weights.w().read())) {}

  bool holds;
};

}  // namespace

bool has_only_zero_padding(const ConvProblem& problem) {
  const bool fill_is_zero = is_quantized(problem.input_dtype) || problem.fill.as<double>() == 0;
  return std::all_of(problem.axes.begin(), problem.axes.end(), [&](const PixelAxis& pixel_axis) {
    const Axis& axis = pixel_axis.axis;
    constexpr int64_t most = 1 << 20;
    const auto is_modest = [](int64_t number) { return number > -most && number < most; };
    return (!axis.is_padded() || (axis.mode == PadMode::constant && fill_is_zero)) &&
           is_modest(axis.padding.before) && is_modest(axis.padding.after) &&
           is_modest(axis.stride) && is_modest(axis.dilation);
  });
}

bool are_finite(const ConvWeights& weights) {
  return is_quantized(weights.w().dtype()) || weights.packed<Finiteness>({})->holds;
}

OutputRange outputs_meeting_data(const Axis& axis, int64_t tap) {
  const auto first_to_reach = [&](int64_t index) {
    return -divide_down(axis.position(0, tap) - axis.padding.before - index, axis.stride);
  };
  return {first_to_reach(0), first_to_reach(axis.size)};
}

double share_meeting_data(const PixelAxis& source) {
  double pairs = 0;
  for (int64_t tap = 0; tap < source.axis.kernel; ++tap) {
    const auto [first, end] = outputs_meeting_data(source.axis, tap);
    pairs += static_cast<double>(std::clamp<int64_t>(end, 0, source.outputs) -
                                 std::clamp<int64_t>(first, 0, source.outputs));
  }
  return pairs / static_cast<double>(source.outputs) / static_cast<double>(source.axis.kernel);
}

}  // namespace stridewise

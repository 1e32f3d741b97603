#include "ops/resample/even_windows.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace stridewise {
namespace {

// A window may overhang by its span, and the last vector of outputs by twice its length.
constexpr int64_t longest_span = EvenWindows::margin - 2 * kernels::gather_width;

// The taps of one window that meet the row, counted from its first.
Taps taps_within(const EvenWindows& windows, int64_t output, int64_t size) {
  const int64_t start = windows.first + output * windows.step;
  const auto taps_before = [&](int64_t place) {
    return std::min(divide_up(std::max<int64_t>(place - start, 0), windows.spacing), windows.taps);
  };
  return {taps_before(0), taps_before(size) - taps_before(0)};
}

bool describes(const EvenWindows& windows, const AxisFilter& filter, int64_t size) {
  for (int64_t output = 0; output < windows.outputs; ++output) {
    const auto [skipped, count] = taps_within(windows, output, size);
    const int64_t first = windows.first + output * windows.step + skipped * windows.spacing;
    if (count == 0 || filter.taps[output].count != count || filter.taps[output].first != first) {
      return false;
    }
  }
  return true;
}

std::vector<float> weights_of(const EvenWindows& windows, const AxisFilter& filter, int64_t size) {
  const int64_t entries = round_up(windows.outputs, kernels::gather_width);
  std::vector<float> weights(windows.taps * entries);
  for (int64_t output = 0; output < windows.outputs; ++output) {
    const auto [skipped, count] = taps_within(windows, output, size);
    for (int64_t tap = 0; tap < count; ++tap) {
      weights[(skipped + tap) * entries + output] = static_cast<float>(filter.weight(output, tap));
    }
  }
  return weights;
}

}  // namespace

std::optional<EvenWindows> EvenWindows::of(const AxisFilter& filter, int64_t size) {
  const auto whole = std::ranges::max_element(filter.taps, {}, &Taps::count);
  if (whole->count < 2 || Wide{whole->count} * filter.spacing > longest_span) {
    return std::nullopt;
  }
  for (const int64_t step : {1, 2}) {
    EvenWindows windows = {whole->first - (whole - filter.taps.begin()) * step, step, whole->count,
                           filter.spacing, std::ssize(filter.taps)};
    if (describes(windows, filter, size)) {
      windows.weights = weights_of(windows, filter, size);
      return windows;
    }
  }
  return std::nullopt;
}

}  // namespace stridewise

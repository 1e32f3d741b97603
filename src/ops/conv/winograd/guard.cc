#include "ops/conv/winograd/guard.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "core/arithmetic.h"
#include "kernels/winograd/points.h"

namespace stridewise {
namespace {

static_assert(kernels::most_points <= kernels::PixelColumns::most_rows);

// An output's scale is a sum of |x| * |w|, and is far under its window's weight if the few inputs
// that matter all meet negligible weights. So a window must weigh several times the peak: enough
// terms that the chance of this is under e^-16, and at least 6.
float fewest_terms(double negligible_share) {
  return static_cast<float>(std::max(6.0, 16 / -std::log(negligible_share)));
}

// Rounding errors add up as the root of a sum of squares, and a pixel's squares come to at most
// its total times the peak. A window must weigh this many times that root for each unit by which
// the scheme amplifies rounding. The tests' worst outputs are then at a third of the bound.
constexpr double spread_per_amplification = 0.06;

// The taps along an axis that every segment has.
int64_t shortest_segment(const Interleaving& segments) {
  return segments.members_from(segments.first_of(segments.pieces() - 1));
}

// Repeats each group's channels for every segment.
std::vector<float> by_depth(const std::vector<float>& by_channel, const ConvProblem& problem,
                            const WinogradShape& shape) {
  const int64_t padded = round_up(shape.depth, shape.lanes);
  std::vector<float> list(problem.groups * padded);
  for (int64_t group = 0; group < problem.groups; ++group) {
    for (int64_t depth = 0; depth < shape.depth; depth += problem.channels) {
      std::copy_n(&by_channel[group * problem.channels], problem.channels,
                  &list[group * padded + depth]);
    }
  }
  return list;
}

}  // namespace

WinogradGuard::WinogradGuard(const ConvProblem& problem, const WinogradScheme& scheme,
                             const WeightProfile& profile)
    : scheme_(scheme),
      shape_(problem, scheme),
      kernels_(kernels::table<kernels::MagnitudeKernels>(problem.machine.isa)),
      total_strides_(Dims::repeated(scheme.size(), scheme.back().tiles.spacing)),
      taps_{0},
      typical_(by_depth(profile.typical, problem, shape_)),
      leverage_(by_depth(profile.leverage, problem, shape_)),
      fewest_terms_(fewest_terms(profile.negligible_share)),
      least_spread_(static_cast<float>(spread_per_amplification * amplification(scheme))),
      // Between these, nothing overflows on the way and nothing that matters is subnormal.
      lowest_peak_(0x1p-100F / std::min(profile.scale, 1.0F)),
      highest_peak_(0x1p60F / std::max(profile.scale, 1.0F)) {
  // A window at the last position reaches past it, and so does a vector.
  const int64_t positions = scheme.back().inputs_of(shape_.patch_steps);
  pitch_ = round_up(positions + scheme.back().inputs_of(0), shape_.lanes) + shape_.lanes;

  int64_t stride = pitch_;
  for (int axis = scheme.size() - 2; axis >= 0; --axis) {
    total_strides_[axis] = stride;
    stride *= scheme[axis].points();
    rows_ = scheme[axis].is_transformed() ? scheme[axis].points() : rows_;
  }
  tally_floats_ = (tally_lines() * positions + shape_.lanes) * shape_.lanes;

  for (int axis = 0; axis < scheme.size(); ++axis) {
    refine(taps_, shortest_segment(scheme[axis].segments),
           [&](int64_t tap) { return tap * total_strides_[axis]; });
  }
}

// After a ReLU the mean input is about a tenth of a tile's peak, and the lightest window weighs
// half as much as the mean one. Six peaks then take 120 inputs or so.
bool WinogradGuard::refuses_rectified(const ConvProblem& problem, const WinogradScheme& scheme) {
  constexpr int64_t most_refused_inputs = 128;
  int64_t inputs = problem.channels;
  for (const WinogradAxis& axis : scheme) {
    inputs *= shortest_segment(axis.segments) * axis.segments.pieces();
  }
  return inputs <= most_refused_inputs;
}

void WinogradGuard::clear(int64_t positions, float* scratch) const {
  std::fill_n(scratch, tally_lines() * positions * shape_.lanes, 0.0F);
}

void WinogradGuard::tally(kernels::PixelColumns columns, int64_t group, int64_t first_depth) const {
  const int64_t first = group * round_up(shape_.depth, shape_.lanes) + first_depth;
  columns.typical = &typical_[first];
  columns.leverage = &leverage_[first];
  kernels_.tally(columns);
}

bool WinogradGuard::judge(const Dims& outputs, int64_t steps, float* scratch, bool* refused) const {
  const int last = scheme_.size() - 1;
  const auto windows_along = [&](int axis) {
    return axis < 0 ? kernels::Loop{1, 0, 0}
                    : kernels::Loop{outputs[axis], total_strides_[axis], 0};
  };

  const WinogradAxis& along = scheme_.back();
  float* const totals = scratch + tally_floats_;
  float* const results = totals + shape_.outer_points * pitch_;
  const kernels::PatchSummary summary = {
      .tallies = scratch,
      .pixel_lines = shape_.outer_points,
      .peak_lines = shape_.outer_points / rows_,
      .positions = along.inputs_of(steps),
      .totals = totals,
      .pitch = pitch_,
      .taps = taps_,
      .windows = {windows_along(last - 1), windows_along(last - 2)},
      .least_window = results,
      .largest_total = results + pitch_,
      .peak = results + 2 * pitch_};
  kernels_.summarize(summary);

  bool accepts_any = false;
  const int64_t spacing = along.tiles.spacing;
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t start = step * along.step_outputs();
    const int64_t end = std::min(start + along.step_outputs(), outputs[last]);
    for (int64_t first = start; first < start + spacing; ++first) {
      float least_window = HUGE_VALF;
      for (int64_t output = first; output < end; output += spacing) {
        least_window = std::min(least_window, summary.least_window[output]);
      }
      float largest_total = 0;
      float peak = 0;
      for (int point = 0; point < along.points(); ++point) {
        largest_total = std::max(largest_total, summary.largest_total[first + point * spacing]);
        peak = std::max(peak, summary.peak[first + point * spacing]);
      }

      // The last step may have tiles with no outputs. Threads that share a block each judge it.
      const bool is_accepted = accepts(least_window, largest_total, peak);
      accepts_any = accepts_any || (first < end && is_accepted);
      std::atomic_ref(*refused++).store(first < end && !is_accepted, std::memory_order_relaxed);
    }
  }
  return accepts_any;
}

bool WinogradGuard::accepts(float least_window, float largest_total, float peak) const {
  // A tile of zeros gives exactly the bias.
  if (peak < lowest_peak_ || peak > highest_peak_) {
    return peak == 0;
  }
  const float terms = least_window / peak;
  return terms >= fewest_terms_ &&
         terms * least_window >= least_spread_ * least_spread_ * largest_total;
}

}  // namespace stridewise

#include "ops/conv/winograd/scheme.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/arithmetic.h"
#include "kernels/winograd/float.h"
#include "kernels/winograd/points.h"
#include "ops/conv/tiling/blocks.h"

namespace stridewise {
namespace {

using kernels::WinogradKernels;

// Sums of the longest kind err by up to 2.6e-7, so 30 times that keeps the bound of 1e-5.
constexpr double most_error_variance = 30 * 30;

constexpr int most_segment_taps = 7;

// With a stride, 3x3 taps become segments of 2x2. Tiles of 7x7 would take 5% fewer products than
// those of 5x5, but twice the weights, which are then what the layer waits for.
constexpr int most_points_for_strided_pairs = 6;

// By points and taps.
constexpr auto error_variances = [] {
  std::array<std::array<double, most_segment_taps + 1>, kernels::most_points + 1> table = {};
  for (int points = kernels::fewest_points; points <= kernels::most_points; ++points) {
    for (int taps = 2; taps < points && taps <= most_segment_taps; ++taps) {
      table[points][taps] = kernels::winograd_points(points).error_variance(taps);
    }
  }
  return table;
}();

// Calls `visit(choice, variance)` for each sensible way to cut up an axis.
template <class Visit>
void for_each_choice(const PixelAxis& source, const Visit& visit) {
  visit(WinogradAxis::plain(source), 1.0);
  if (source.is_causal) {
    return;
  }

  const Axis& axis = source.axis;
  const int64_t sequence_outputs = divide_up(source.outputs, output_spacing(axis));
  const int64_t sequence_taps = divide_up(axis.kernel, tap_spacing(axis));

  for (int64_t taps = 2; taps <= std::min<int64_t>(sequence_taps, most_segment_taps); ++taps) {
    // Fewer taps may make as few segments, and fewer outputs as few tiles.
    if (taps != even_piece(sequence_taps, taps) || (taps < 3 && taps < sequence_taps)) {
      continue;
    }
    const int most_points =
        taps == 2 && axis.kernel > 2 ? most_points_for_strided_pairs : kernels::most_points;
    for (int64_t outputs = 2; outputs + taps - 1 <= most_points; ++outputs) {
      const WinogradAxis choice = {{source.outputs, outputs, output_spacing(axis)},
                                   {axis.kernel, taps, tap_spacing(axis)}};
      if (outputs == even_piece(sequence_outputs, outputs)) {
        visit(choice, error_variances[choice.points()][taps]);
      }
    }
  }
}

// That takes the right taps, and at least twice as many points.
bool may_keep_taps(const WinogradAxis& axis) {
  constexpr int taps = WinogradKernels::kept_taps;
  return axis.segments.count == taps && axis.segments.length == taps && axis.points() >= 2 * taps;
}

}  // namespace

WinogradShape::WinogradShape(const ConvProblem& problem, const WinogradScheme& scheme)
    : lanes(kernels::table<WinogradKernels>(problem.machine.isa).lanes),
      depth(problem.channels),
      skips_short_segments(problem.channels % lanes == 0 &&
                           std::ranges::none_of(scheme, &WinogradAxis::keeps_taps)),
      products(problem.channels),
      packed_weights(problem.channels),
      panel_width(WinogradKernels::filter_vectors * lanes),
      panels(divide_up(problem.filters, panel_width)),
      row_steps(scheme.back().steps()),
      steps(row_steps),
      step_tiles(scheme.back().tiles.spacing) {
  for (const WinogradAxis& axis : scheme) {
    outer_points = points;
    points *= axis.points();
    const int64_t pieces = axis.segments.pieces();
    const int64_t skipped = skips_short_segments ? pieces - axis.segments.whole_pieces() : 0;
    products *= axis.points() * pieces - skipped;
    packed_weights *= axis.packed_points() * pieces - skipped;
    evaluated_points += axis.keeps_taps ? axis.points() : 0;
    depth *= pieces;
    steps *= &axis == &scheme.back() ? 1 : axis.tiles.pieces();
  }

  // From planes, longer runs gain more than a patch loses by overflowing the first level.
  const int64_t patch_bytes =
      problem.machine.caches.first * (problem.has_interleaved_input() ? 1 : 2);
  const int64_t fitting =
      patch_bytes / float_bytes / panel_width / outer_points / scheme.back().step_outputs();
  patch_steps = even_piece(row_steps, std::max<int64_t>(fitting, 1));
}

Block outputs_of_tile(const WinogradScheme& scheme, int64_t tile) {
  Block block = {Dims::repeated(scheme.size(), 0), Dims::repeated(scheme.size(), 0)};
  for (int axis = scheme.size() - 1; axis >= 0; --axis) {
    const Interleaving& tiles = scheme[axis].tiles;
    const int64_t count =
        axis == scheme.size() - 1 ? scheme[axis].steps() * tiles.spacing : tiles.pieces();
    block.start[axis] = tiles.first_of(tile % count);
    block.count[axis] = tiles.members_from(block.start[axis]);
    tile /= count;
  }
  return block;
}

double error_variance(int64_t points, int64_t taps) {
  return points > 1 ? error_variances[points][taps] : 1;
}

double amplification(const WinogradScheme& scheme) {
  double variance = 1;
  for (const WinogradAxis& axis : scheme) {
    variance *= error_variance(axis.points(), axis.segments.length);
  }
  return std::sqrt(variance);
}

void for_each_winograd_scheme(const ConvProblem& problem,
                              FunctionRef<void(const WinogradScheme&)> visit) {
  WinogradScheme scheme;
  const auto extend = [&](const auto& self, double variance) -> void {
    if (scheme.size() == problem.axes.size()) {
      if (variance > 1) {
        visit(scheme);
        WinogradAxis& outermost = *std::ranges::find_if(scheme, &WinogradAxis::has_window);
        if (may_keep_taps(outermost)) {
          outermost.keeps_taps = true;
          visit(scheme);
          outermost.keeps_taps = false;
        }
      }
      return;
    }
    for_each_choice(problem.axes[scheme.size()], [&](const WinogradAxis& choice, double factor) {
      if (variance * factor <= most_error_variance) {
        scheme.push_back(choice);
        self(self, variance * factor);
        scheme.pop_back();
      }
    });
  };
  extend(extend, 1);
}

}  // namespace stridewise

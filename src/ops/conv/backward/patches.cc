#include "ops/conv/backward/patches.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/winograd/float.h"
#include "kernels/winograd/points.h"
#include "ops/conv/winograd/scheme.h"

namespace stridewise {
namespace {

// Enough to repay a gather, and few enough to stay near the first-level cache.
constexpr int64_t most_patch_tiles = 8;

// Sums are longer than the forward pass's, so this is less than its limit.
constexpr double most_gradient_amplification = 18;

// Whether the windows along an axis can be tiled, and more padding would leave them as they are.
bool can_tile(const Axis& axis) {
  return axis.stride == 1 && axis.kernel < kernels::most_points && axis.padding.after >= 0 &&
         (axis.mode == PadMode::constant ||
          axis.size + std::min<int64_t>(axis.padding.before, 0) > 0);
}

}  // namespace

GradientScheme::GradientScheme(const GradientProblem& problem, const Dims& tile_outputs)
    : outputs(tile_outputs) {
  for (const PixelAxis& along : problem.windows.axes) {
    const int64_t length = outputs[taps.size()];
    taps.push_back(along.axis.kernel);
    points.push_back(length + along.axis.kernel - 1);
    spacing.push_back(along.axis.dilation);
    sequences.push_back(std::min(along.axis.dilation, along.outputs));
    tiles.push_back(divide_up(divide_up(along.outputs, along.axis.dilation), length));
  }
  patch_tiles = fitting_extents(tiles, most_patch_tiles, row_granules(problem.windows));
}

Dims GradientScheme::patch_outputs() const {
  Dims counts = patch_tiles;
  std::ranges::transform(counts, outputs, counts.begin(), std::multiplies());
  return counts;
}

GradientScheme::Patch GradientScheme::patch(int64_t index) const {
  const int64_t count = element_count(sequences);
  const Block block = BlockGrid(tiles, patch_tiles)[index / count];
  Dims start = BlockGrid(sequences, Dims::repeated(tiles.size(), 1))[index % count].start;
  for (int axis = 0; axis < tiles.size(); ++axis) {
    start[axis] += block.start[axis] * outputs[axis] * spacing[axis];
  }
  return {{start, patch_outputs()}, block.count};
}

ConvProblem GradientScheme::padded(ConvProblem problem) const {
  for (int axis = 0; axis < tiles.size(); ++axis) {
    PixelAxis& along = problem.axes[axis];
    const int64_t reached =
        round_up(tiles[axis], patch_tiles[axis]) * outputs[axis] * spacing[axis];
    along.axis.padding.after += reached - along.outputs;
    along.outputs = reached;
  }
  return problem;
}

double GradientScheme::amplification() const {
  double variance = 1;
  for (int axis = 0; axis < points.size(); ++axis) {
    variance *= error_variance(points[axis], outputs[axis]);
  }
  return std::sqrt(variance);
}

double GradientScheme::leverage(const Dims& point) const {
  double factor = 1;
  for (int axis = 0; axis < points.size(); ++axis) {
    if (points[axis] > 1) {
      const double value = kernels::winograd_points(static_cast<int>(points[axis]))
                               .value(static_cast<int>(point[axis]));
      factor *= std::pow(std::max(std::abs(value), 1.0), taps[axis] - 1);
    }
  }
  return factor;
}

void for_each_gradient_scheme(const GradientProblem& problem,
                              FunctionRef<void(const GradientScheme&)> visit) {
  constexpr int64_t longest_tile = 6;
  Dims choices;
  for (const PixelAxis& along : problem.windows.axes) {
    if (!can_tile(along.axis) || along.axis.span() > along.axis.size) {
      return;
    }
    const int64_t longest = std::min(longest_tile, kernels::most_points + 1 - along.axis.kernel);
    choices.push_back(along.axis.kernel > 1 ? longest - 1 : 1);
  }

  for_each_index(choices, [&](Dims outputs) {
    for (int axis = 0; axis < outputs.size(); ++axis) {
      outputs[axis] += problem.windows.axes[axis].axis.kernel > 1 ? 2 : 1;
    }
    const GradientScheme scheme(problem, outputs);
    if (element_count(scheme.points) > 1 && scheme.amplification() <= most_gradient_amplification) {
      visit(scheme);
    }
  });
}

PatchTransform::PatchTransform(const GradientScheme& scheme, Tensor tensor, Isa isa)
    : scheme_(scheme), tensor_(tensor), isa_(isa), positions_(scheme.patch_outputs()) {
  staged_pixels_ = 1;
  for (int axis = 0; axis < positions_.size(); ++axis) {
    positions_[axis] += tensor == Tensor::x ? scheme.taps[axis] - 1 : 0;
    staged_pixels_ *= scheme.points[axis] * scheme.patch_tiles[axis];
  }
}

// Each axis takes `[points so far][tiles so far][its positions][the rest]` to
// `[points so far][its points][tiles so far][its tiles][the rest]`.
void PatchTransform::run(const kernels::PixelRows& patch, float* spare, const Dims& tiles,
                         float* destination, int64_t point_stride) const {
  const auto& table = kernels::table<kernels::WinogradKernels>(isa_);
  const int last = tiles.size() - 1;
  float* source = patch.data;
  int64_t rest = patch.pixels * patch.pitch;
  int64_t points_so_far = 1;
  int64_t tiles_so_far = 1;

  for (int axis = 0; axis <= last; ++axis) {
    const int64_t along = std::exchange(rest, rest / positions_[axis]);
    const int64_t all_tiles = scheme_.patch_tiles[axis];
    const auto points = static_cast<int>(scheme_.points[axis]);
    if (points > 1 || axis == last) {
      // Only the outermost axis that has several tiles can lack some.
      const int64_t outer = element_count({tiles.begin(), tiles.begin() + axis});
      const int64_t stride = axis == last ? point_stride : tiles_so_far * all_tiles * rest;
      kernels::LineSweep sweep = {source, rest, axis == last ? destination : spare, stride};
      sweep.over(rest / table.lanes, table.lanes, table.lanes)
          .over(tiles[axis], scheme_.outputs[axis] * rest, rest)
          .over(outer, along, all_tiles * rest)
          .over(points_so_far, tiles_so_far * along, points * stride);

      const auto outputs = static_cast<int>(scheme_.outputs[axis]);
      tensor_ == Tensor::x || points == 1
          ? table.transform_input(points, sweep)
          : table.transform_weights(points, outputs, outputs, sweep);
      std::swap(source, spare);
    }
    points_so_far *= points;
    tiles_so_far *= all_tiles;
  }
}

void transform_to_taps(const GradientScheme& scheme, float* sums, int64_t point_stride,
                       int64_t floats, Isa isa) {
  const auto& table = kernels::table<kernels::WinogradKernels>(isa);
  const Dims strides = dense_strides(scheme.points);
  for (int axis = 0; axis < strides.size(); ++axis) {
    if (scheme.points[axis] == 1) {
      continue;
    }
    const int64_t stride = strides[axis] * point_stride;
    kernels::LineSweep sweep = {sums, stride, sums, stride};
    sweep.over(floats / table.lanes, table.lanes, table.lanes)
        .over(strides[axis], point_stride, point_stride);
    for (int outer = 0; outer < axis; ++outer) {
      sweep.over(scheme.taps[outer], strides[outer] * point_stride, strides[outer] * point_stride);
    }
    const auto taps = static_cast<int>(scheme.taps[axis]);
    table.transform_output(static_cast<int>(scheme.points[axis]), taps, taps, sweep);
  }
}

}  // namespace stridewise

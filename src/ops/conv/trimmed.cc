#include "ops/conv/trimmed.h"

#include <deque>

#include "core/dtype.h"
#include "core/shape.h"
#include "ops/conv/composite.h"
#include "ops/conv/zero_padding.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

// Each region packs its own weights, so an axis is cut into few, and only for a real saving.
constexpr int64_t most_axis_regions = 5;
constexpr double least_saving = 0.15;

struct Range {
  int64_t count() const { return end - first; }
  bool operator==(const Range&) const = default;

  int64_t first;
  int64_t end;
};

struct AxisRegion {
  Range outputs;
  Range taps;
};

// Later taps meet the data at earlier outputs. Outputs that meet none keep one tap, for their bias.
Range taps_meeting_data(const Axis& axis, Range outputs) {
  Range taps = {0, axis.kernel};
  while (taps.count() > 1 && outputs_meeting_data(axis, taps.first).first >= outputs.end) {
    ++taps.first;
  }
  while (taps.count() > 1 && outputs_meeting_data(axis, taps.end - 1).end <= outputs.first) {
    --taps.end;
  }
  return taps;
}

std::vector<AxisRegion> regions_along(const PixelAxis& source) {
  const Axis& axis = source.axis;
  const AxisRegion whole = {{0, source.outputs}, taps_meeting_data(axis, {0, source.outputs})};

  std::vector<AxisRegion> regions;
  double products = 0;
  for (Range outputs = {0, 0}; outputs.end < source.outputs;) {
    if (std::ssize(regions) == most_axis_regions) {
      return {whole};
    }

    outputs = {outputs.end, source.outputs};
    for (int64_t tap = whole.taps.first; tap < whole.taps.end; ++tap) {
      const auto [first, end] = outputs_meeting_data(axis, tap);
      if (const int64_t change = first > outputs.first ? first : end; change > outputs.first) {
        outputs.end = std::min(outputs.end, change);
      }
    }
    regions.push_back({outputs, taps_meeting_data(axis, outputs)});
    products +=
        static_cast<double>(outputs.count()) * static_cast<double>(regions.back().taps.count());
  }

  const double share =
      products / static_cast<double>(source.outputs) / static_cast<double>(whole.taps.count());
  return share < 1 - least_saving ? regions : std::vector{whole};
}

struct Region {
  ConvProblem problem;
  OperandStrides offsets;
};

// Which taps each region keeps, on each axis that has more than one.
using Cuts = std::vector<std::vector<Range>>;

struct Regions {
  explicit Regions(const ConvProblem& problem) {
    std::vector<std::vector<AxisRegion>> by_axis;
    Dims counts;
    for (const PixelAxis& source : problem.axes) {
      by_axis.push_back(regions_along(source));
      counts.push_back(std::ssize(by_axis.back()));
    }

    for_each_index(counts, [&](const Dims& index) {
      list.push_back({problem, {}});
      cuts.emplace_back();
      for (int number = 0; number < index.size(); ++number) {
        narrow_last(number, by_axis[number][index[number]]);
      }
    });
  }

  // The input stays where it is, and the padding moves the window.
  void narrow_last(int number, const AxisRegion& region) {
    auto& [axis, outputs, strides] = list.back().problem.axes[number];
    if (axis.kernel > 1) {
      cuts.back().push_back(region.taps);
    }
    if (region.outputs.count() == outputs && region.taps.count() == axis.kernel) {
      return;
    }

    list.back().offsets.output += region.outputs.first * strides.output;
    list.back().offsets.residual += region.outputs.first * strides.residual;
    outputs = region.outputs.count();
    axis.kernel = region.taps.count();
    axis.padding.before -= axis.position(region.outputs.first, region.taps.first);
    axis.padding.after =
        axis.position(outputs - 1, axis.kernel - 1) + 1 - axis.size - axis.padding.before;
  }

  std::vector<Region> list;
  Cuts cuts;
};

struct RegionWeights {
  using Format = Cuts;

  RegionWeights(const ConvWeights& source, const Cuts& cuts) {
    for (const std::vector<Range>& cut : cuts) {
      View w = source.w();
      auto taps = cut.begin();
      for (int axis = 2; axis < w.rank(); ++axis) {
        if (source.w().shape()[axis] > 1) {
          w = w.slice(axis, {.start = taps->first, .stop = taps->end});
          ++taps;
        }
      }
      list.emplace_back(w, source.bias(), source.quantization(), source.use());
    }
  }

  std::deque<ConvWeights> list;
};

std::optional<double> cost(const ConvProblem& problem, const ConvWeights& weights) {
  if (problem.taps() == 1 || !has_only_zero_padding(problem)) {
    return std::nullopt;
  }
  const Regions regions(problem);
  const bool keeps_all =
      regions.list.size() == 1 && regions.list[0].problem.taps() == problem.taps();
  if (keeps_all || !are_finite(weights)) {
    return std::nullopt;
  }

  const RegionWeights parts(weights, regions.cuts);
  double cycles = 0;
  for (size_t index = 0; index < regions.list.size(); ++index) {
    cycles += choose_conv(regions.list[index].problem, parts.list[index]).cycles;
  }
  return cycles;
}

std::unique_ptr<ConvPlan> plan(const ConvProblem& problem, const ConvWeights& weights,
                               int threads) {
  const ThreadLimit limit(threads);
  const Regions regions(problem);
  const auto parts = weights.packed<RegionWeights>(regions.cuts);
  const int64_t bytes = element_bytes(problem.output_dtype);

  auto composite = std::make_unique<CompositePlan>(trimmed.name);
  composite->keep(parts);
  for (size_t index = 0; index < regions.list.size(); ++index) {
    const auto& [part, offsets] = regions.list[index];
    composite->add(plan_conv(part, parts->list[index]), offsets.output * bytes,
                   offsets.residual * bytes);
  }
  return composite;
}

}  // namespace

const ConvAlgorithm trimmed = {"trimmed", cost, plan};

}  // namespace stridewise

#include "ops/conv/trimmed.h"

#include <deque>

#include "core/dtype.h"
#include "core/shape.h"
#include "ops/conv/composite.h"
#include "ops/conv/depthwise/sliding_layout.h"
#include "ops/conv/tiling/zero_padding.h"
#include "runtime/memory.h"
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

// Cuts an axis wherever a tap starts or stops meeting data. Nothing if that makes over `most`.
std::vector<AxisRegion> exact_regions(const PixelAxis& source, int64_t most) {
  const Axis& axis = source.axis;
  const Range taps = taps_meeting_data(axis, {0, source.outputs});

  std::vector<AxisRegion> regions;
  for (Range outputs = {0, 0}; outputs.end < source.outputs;) {
    if (std::ssize(regions) == most) {
      return {};
    }

    outputs = {outputs.end, source.outputs};
    for (int64_t tap = taps.first; tap < taps.end; ++tap) {
      const auto [first, end] = outputs_meeting_data(axis, tap);
      if (const int64_t change = first > outputs.first ? first : end; change > outputs.first) {
        outputs.end = std::min(outputs.end, change);
      }
    }
    regions.push_back({outputs, taps_meeting_data(axis, outputs)});
  }
  return regions;
}

std::vector<AxisRegion> worthwhile_regions(const PixelAxis& source) {
  const Range outputs = {0, source.outputs};
  const AxisRegion whole = {outputs, taps_meeting_data(source.axis, outputs)};
  const auto products_in = [](const AxisRegion& region) {
    return static_cast<double>(region.outputs.count()) * static_cast<double>(region.taps.count());
  };

  const std::vector<AxisRegion> regions = exact_regions(source, most_axis_regions);
  double products = 0;
  for (const AxisRegion& region : regions) {
    products += products_in(region);
  }
  const bool saves = !regions.empty() && products < (1 - least_saving) * products_in(whole);
  return saves ? regions : std::vector{whole};
}

bool keeps_all_taps(const PixelAxis& source) {
  const auto outputs_in = [&](int64_t pad) {
    return static_cast<double>(divide_up(std::max<int64_t>(pad, 0), source.axis.stride));
  };
  if (outputs_in(source.axis.padding.before) + outputs_in(source.axis.padding.after) <
      least_saving * static_cast<double>(source.outputs)) {
    return true;
  }
  const std::vector<AxisRegion> regions = worthwhile_regions(source);
  return regions.size() == 1 && regions[0].taps.count() == source.axis.kernel;
}

// Such a layer leaves out the same products in one piece.
bool slides_past_padding(const ConvProblem& problem) {
  const Lanes lanes = problem.has_interleaved_input() ? Lanes::channels : Lanes::pixels;
  return problem.channels == 1 && SlidingLayout::applies(problem, lanes) &&
         SlidingLayout(problem, lanes).suits_reading_in_place;
}

using RegionsByAxis = std::vector<std::vector<AxisRegion>>;

// Which taps a region keeps, on each axis that has more than one.
using Cut = std::vector<Range>;

struct Region {
  // The input stays where it is, and the padding moves the window.
  void narrow(int number, const AxisRegion& part) {
    auto& [axis, outputs, strides, is_causal] = problem.axes[number];
    meets_data =
        meets_data && outputs_meeting_data(axis, part.taps.first).contains(part.outputs.first);
    if (axis.kernel > 1) {
      cut.push_back(part.taps);
    }
    if (part.outputs.count() == outputs && part.taps.count() == axis.kernel) {
      return;
    }

    const int64_t bytes = part.outputs.first * element_bytes(problem.output_dtype());
    output_bytes += bytes * strides.output;
    residual_bytes += bytes * strides.residual;
    outputs = part.outputs.count();
    axis.kernel = part.taps.count();
    axis.padding.before -= axis.position(part.outputs.first, part.taps.first);
    axis.padding.after =
        axis.position(outputs - 1, axis.kernel - 1) + 1 - axis.size - axis.padding.before;
  }

  ConvProblem problem;
  Cut cut = {};
  int64_t output_bytes = 0;
  int64_t residual_bytes = 0;
  bool meets_data = true;  // At its first output, through its first tap.
};

template <class Visit>
void for_each_region(const ConvProblem& problem, const RegionsByAxis& by_axis, const Visit& visit) {
  Dims counts;
  for (const std::vector<AxisRegion>& regions : by_axis) {
    counts.push_back(std::ssize(regions));
  }
  for_each_index(counts, [&](const Dims& index) {
    Region region = {problem};
    for (int number = 0; number < index.size(); ++number) {
      region.narrow(number, by_axis[number][index[number]]);
    }
    visit(region);
  });
}

struct Regions {
  explicit Regions(const ConvProblem& problem) {
    RegionsByAxis by_axis;
    for (const PixelAxis& source : problem.axes) {
      by_axis.push_back(worthwhile_regions(source));
    }
    for_each_region(problem, by_axis, [&](const Region& region) {
      list.push_back(region);
      cuts.push_back(region.cut);
    });
  }

  std::vector<Region> list;
  std::vector<Cut> cuts;
};

WeightTensor kept_taps(const WeightTensor& w, const Cut& cut) {
  View kept = w.layout();
  auto taps = cut.begin();
  for (int axis = 2; axis < w.rank(); ++axis) {
    if (w.shape()[axis] > 1) {
      kept = kept.slice(axis, {.start = taps->first, .stop = taps->end});
      ++taps;
    }
  }
  return w.viewed_as(kept);
}

struct RegionWeights {
  using Format = std::vector<Cut>;

  RegionWeights(const ConvWeights& source, const Format& cuts) {
    for (const Cut& cut : cuts) {
      list.emplace_back(kept_taps(source.w(), cut), source.bias(), source.quantization(),
                        source.use());
    }
  }

  std::deque<ConvWeights> list;
};

class UnpaddedPlan final : public ConvPlan {
 public:
  UnpaddedPlan(const ConvProblem& problem, const ConvWeights& weights)
      : problem_(problem), weights_(weights) {
    for (const PixelAxis& source : problem.axes) {
      by_axis_.push_back(exact_regions(source, source.outputs));
    }
  }

  std::string_view name() const override { return trimmed.name; }
  int64_t scratch_bytes() const override { return 0; }

  void run(const ConvOperands& operands, std::byte* /*scratch*/) const override {
    const Tensor zero = Tensor::full({}, 0, weights_.w().dtype());
    for_each_region(problem_, by_axis_, [&](const Region& region) {
      const WeightTensor w = kept_taps(weights_.w(), region.cut);
      const ConvWeights part(region.meets_data ? w : zero.broadcast_to(w.shape()), weights_.bias(),
                             {}, WeightUse::single);
      const std::unique_ptr<ConvPlan> plan = plan_conv(region.problem, part);
      const Buffer scratch(plan->scratch_bytes());
      plan->run({operands.x, operands.out + region.output_bytes,
                 operands.residual + region.residual_bytes},
                scratch.data());
    });
  }

 private:
  ConvProblem problem_;
  const ConvWeights& weights_;
  RegionsByAxis by_axis_;
};

std::optional<double> cost(const ConvProblem& problem, const ConvWeights& weights) {
  if (problem.taps() == 1 || !has_only_zero_padding(problem) ||
      std::ranges::all_of(problem.axes, keeps_all_taps) || slides_past_padding(problem)) {
    return std::nullopt;
  }

  const Regions regions(problem);
  const RegionWeights parts(weights, regions.cuts);
  double cycles = 0;
  for (size_t index = 0; index < regions.list.size(); ++index) {
    cycles += choose_conv(regions.list[index].problem, parts.list[index]).cycles;

    // The next size is likely to be cut up in another way.
    if (weights.use() == WeightUse::varied && regions.list.size() > 1) {
      cycles += static_cast<double>(element_count(parts.list[index].w().shape())) *
                packing_cycles(problem.machine, weights.use());
    }
  }
  return cycles;
}

std::unique_ptr<ConvPlan> plan(const ConvProblem& problem, const ConvWeights& weights,
                               int threads) {
  const ThreadLimit limit(threads);
  const Regions regions(problem);
  const auto parts = weights.packed<RegionWeights>(regions.cuts);

  auto composite = std::make_unique<CompositePlan>(trimmed.name);
  composite->keep(parts);
  for (size_t index = 0; index < regions.list.size(); ++index) {
    const Region& region = regions.list[index];
    composite->add(plan_conv(region.problem, parts->list[index]), region.output_bytes,
                   region.residual_bytes);
  }
  return composite;
}

}  // namespace

const ConvAlgorithm trimmed = {"trimmed", cost, plan, nonfinite_weights};

std::unique_ptr<ConvPlan> plan_without_padding(const ConvProblem& problem,
                                               const ConvWeights& weights) {
  return std::make_unique<UnpaddedPlan>(problem, weights);
}

}  // namespace stridewise

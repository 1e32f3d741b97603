#include "ops/conv/direct/integer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "ops/conv/tiling/integer_plan.h"
#include "ops/conv/tiling/integer_weights.h"

namespace stridewise {
namespace {

using kernels::IntegerKernel;
using kernels::IntegerPanel;

constexpr double cycles_per_stored_words = 2;

// What follows from the problem alone.
struct Tiling {
  Tiling(const ConvProblem& problem, const kernels::IntegerKernelSet& set, Lanes lanes_hold);

  int64_t word_elements() const { return integer_word_bytes / element_bytes(kernel.input); }
  bool widens_bytes() const { return element_bytes(kernel.weights) > element_bytes(kernel.input); }

  Lanes lanes;
  int64_t lane_count;
  IntegerKernel kernel;
  int64_t reach;         // How many of a word's elements may have weights.
  IntegerFormat format;  // But for what depends on the gathered input.
  bool multiplies_twice;
};

Tiling::Tiling(const ConvProblem& problem, const kernels::IntegerKernelSet& set, Lanes lanes_hold)
    : lanes(lanes_hold) {
  const auto& table = kernels::table<kernels::IntegerConvKernels>(problem.isa);
  lane_count = table.lanes;
  multiplies_twice = &set == &table.small;
  switch (lanes) {
    case Lanes::filters:
      kernel = set.across_filters;
      format = dense_format(problem);
      break;
    case Lanes::pixels:
      kernel = IntegerInput::plane_step(problem) == 1 ? set.across_pixels : set.across_even_pixels;
      break;
    case Lanes::channels:
      kernel = set.across_channels;
      format = {.width = 4 * lane_count, .granule = 4 * lane_count, .shuffles_blocks = true};
      break;
  }
  format.dtype = kernel.weights;
  reach = word_elements() - (kernel.run == set.across_pixels.run ? 1 : 0);
}

// The words of input that a sum is made of, and where each weight goes to meet its element.
//
// Take three interleaved channels of bytes under three adjacent taps. The window's nine elements
// lie side by side, so they take three words, and the last has three bytes whose weights are zero:
//
//     element   r0 g0 b0 r1   g1 b1 r2 g2   b2 .  .  .
//     offsets   0             4             8
//     places    r: 0 3 6      g: 1 4 7      b: 2 5 8
struct Depth {
  Depth(const ConvProblem& problem, const Tiling& tiling, const IntegerInput& input);

  std::vector<int64_t> offsets;
  std::vector<int64_t> places;  // By `[channel][tap]`.
  int64_t steps;
};

Depth::Depth(const ConvProblem& problem, const Tiling& tiling, const IntegerInput& input)
    : places(problem.channels * problem.taps()) {
  const std::vector<int64_t> taps = input.tap_offsets();
  const int64_t width = tiling.word_elements();

  if (tiling.lanes == Lanes::channels) {
    std::iota(places.begin(), places.end(), 0);
    offsets = taps;
    offsets.resize(round_up(std::ssize(taps), width), taps.back());
    steps = std::ssize(offsets) / width;
  } else {
    // Goes through the elements as they lie, and starts a word at each that the last one misses.
    const bool is_planar = tiling.lanes == Lanes::pixels;
    const int64_t channel_stride = input.strides().back();
    const int64_t bytes = element_bytes(tiling.kernel.input);
    int64_t start = 0;
    for (int64_t outer = 0; outer < (is_planar ? problem.channels : std::ssize(taps)); ++outer) {
      for (int64_t inner = 0; inner < (is_planar ? std::ssize(taps) : problem.channels); ++inner) {
        const auto [channel, tap] = is_planar ? std::pair(outer, inner) : std::pair(inner, outer);
        const int64_t offset = channel * channel_stride + taps[tap];
        if (offsets.empty() || offset < start || offset >= start + tiling.reach) {
          start = offset;
          offsets.push_back(start * bytes);
        }
        places[channel * std::ssize(taps) + tap] =
            (std::ssize(offsets) - 1) * width + offset - start;
      }
    }
    steps = std::ssize(offsets);
  }

  // Even bytes first, then odd ones.
  if (tiling.widens_bytes()) {
    for (int64_t& place : places) {
      place = place / 4 * 4 + place % 2 * 2 + place / 2 % 2;
    }
  }
}

// About what `Depth` will find.
int64_t estimate_steps(const ConvProblem& problem, const Tiling& tiling) {
  const Axis& last = problem.axes.back().axis;
  const int64_t width = tiling.reach;
  const int64_t rows = problem.taps() / last.kernel;
  switch (tiling.lanes) {
    case Lanes::filters:
      return rows * (problem.groups == 1 && last.dilation == 1
                         ? divide_up(last.kernel * problem.channels, width)
                         : last.kernel * divide_up(problem.channels, width));
    case Lanes::pixels:
      return rows * problem.channels *
             (last.stride == IntegerInput::plane_step(problem)
                  ? divide_up(last.kernel, divide_up(width, last.dilation))
                  : last.kernel);
    case Lanes::channels:
      break;
  }
  return divide_up(problem.taps(), width);
}

// The kernel runs on through the ends of the input's rows.
double vectors_per_plane(const ConvProblem& problem, const Tiling& tiling, const Dims& extents) {
  Dims one_row = Dims::repeated(extents.size(), 1);
  one_row.back() = extents.back();
  const int64_t window_rows = problem.taps() / problem.axes.back().axis.kernel;
  const double pitch = InputGather::input_pixels(problem, one_row) /
                       static_cast<double>(window_rows * IntegerInput::plane_step(problem));

  const int64_t rows = element_count(extents) / extents.back();
  const double length = static_cast<double>(rows - 1) * pitch + static_cast<double>(extents.back());
  return 4 * std::ceil(length / static_cast<double>(4 * tiling.lane_count));
}

// Measured roughly on a core with two multipliers, two shufflers and two loads a cycle.
double kernel_cycles(const ConvProblem& problem, const Tiling& tiling, const IntegerCut& cut,
                     bool sums_windows) {
  const int64_t steps = estimate_steps(problem, tiling);
  const int64_t pixels = element_count(cut.extents);
  const auto per_vector = [&](double per_step) {
    return static_cast<double>(steps) * (per_step + (tiling.widens_bytes() ? 0.8 : 0)) +
           cycles_per_stored_words;
  };

  switch (tiling.lanes) {
    case Lanes::filters: {
      const int64_t filters = cut.filters + (sums_windows ? tiling.lane_count : 0);
      const auto stored = static_cast<double>(pixels * divide_up(filters, tiling.lane_count));
      return static_cast<double>(cut.groups) *
             (dense_cycles(tiling.format, pixels, filters,
                           steps + (tiling.multiplies_twice ? divide_up(steps, 2) : 0)) +
              stored * cycles_per_stored_words);
    }
    case Lanes::pixels: {
      // The wider a load, the more often it straddles two cache lines.
      const double per_step = 0.6 + 0.02 * static_cast<double>(tiling.lane_count);
      return static_cast<double>(cut.groups * cut.filters) *
             vectors_per_plane(problem, tiling, cut.extents) * per_vector(per_step);
    }
    case Lanes::channels:
      break;
  }
  return static_cast<double>(pixels * 4 * divide_up(cut.groups, tiling.format.width)) *
         per_vector(1.5);
}

IntegerSchedule schedule(const ConvProblem& problem, const ConvWeights& weights,
                         const Tiling& tiling, int threads) {
  const bool sums_windows = tiling.kernel.weights == DType::int8 && !is_symmetric(weights);
  const auto estimate = [&](const IntegerCut& cut) -> IntegerTaskCost {
    const IntegerTaskCost input =
        IntegerInput::cost(problem, cut, tiling.lanes, tiling.kernel.input);
    const IntegerTaskCost output = IntegerOutput::cost(problem, cut, tiling.lanes);
    return {input.cycles + kernel_cycles(problem, tiling, cut, sums_windows) + output.cycles,
            input.cached_bytes + output.cached_bytes};
  };

  const IntegerCut granules = {Dims::repeated(problem.axes.size(), 1),
                               tiling.lanes == Lanes::channels ? tiling.format.width : 1,
                               tiling.format.width};
  return {problem, granules, threads, estimate};
}

class IntegerDirectPlan final : public IntegerPlan {
 public:
  IntegerDirectPlan(std::string_view name, const ConvProblem& problem, const ConvWeights& weights,
                    const Tiling& tiling, int threads);

  std::string_view name() const override { return name_; }

 private:
  int64_t workspace_bytes() const override {
    return round_up(std::ssize(window_lines_) * tiling_.lane_count * integer_word_bytes,
                    cache_line_bytes);
  }

  void compute(const IntegerShare& share, const std::byte* gathered, std::byte* target,
               std::byte* workspace) const override;

  /// Runs the kernel on the filters from `filter` on, which are counted as the weights' format
  /// does.
  void run_panel(IntegerPanel panel, int64_t group, int64_t filter) const;

  /// Fills `workspace` with each line's sum of input, for weights that are not symmetric.
  const int32_t* sum_windows(IntegerPanel panel, std::byte* workspace) const;

  std::string_view name_;
  Tiling tiling_;
  ConvEpilogue epilogue_;
  Depth depth_;
  std::shared_ptr<const IntegerWeights> weights_;

  int64_t group_filters_;
  int64_t group_bytes_;  // Between groups in the gathered input.
  std::vector<int64_t> input_lines_;
  std::vector<int64_t> output_lines_;
  std::vector<int64_t> window_lines_;
};

IntegerDirectPlan::IntegerDirectPlan(std::string_view name, const ConvProblem& problem,
                                     const ConvWeights& weights, const Tiling& tiling, int threads)
    : IntegerPlan(problem, schedule(problem, weights, tiling, threads), tiling.lanes,
                  tiling.kernel.input, threads),
      name_(name),
      tiling_(tiling),
      epilogue_(problem.epilogue),
      depth_(problem, tiling, input()),
      group_filters_(problem.filters) {
  IntegerFormat format = tiling.format;
  format.input_zero_point = input().zero_point();
  format.places = std::move(depth_.places);
  format.words = depth_.steps * (tiling.widens_bytes() ? 2 : 1);
  weights_ = weights.packed<IntegerWeights>(format);

  Dims input_strides = input().strides();
  for (int64_t& stride : input_strides) {
    stride *= element_bytes(tiling.kernel.input);
  }
  group_bytes_ = problem.channels * input_strides.back();

  const Dims& extents = cut().extents;
  if (tiling.lanes == Lanes::pixels) {
    input_lines_ = offset_table({cut().groups, cut().filters}, {group_bytes_, 0}, 2);
    output_lines_ = offset_table(cut().groups * cut().filters, output().strides().back(), 1);
  } else {
    input_lines_ = offset_table(extents, input_strides, extents.size());
    output_lines_ = offset_table(extents, output().strides(), extents.size());
  }
  if (weights_->ones() != nullptr) {
    window_lines_ = offset_table(element_count(extents), tiling.lane_count * integer_word_bytes, 1);
  }
}

void IntegerDirectPlan::compute(const IntegerShare& share, const std::byte* gathered,
                                std::byte* target, std::byte* workspace) const {
  const int64_t width = tiling_.format.width;
  const int64_t filter_bytes = output().strides().back();
  IntegerPanel panel = {.input = gathered,
                        .line_offsets = input_lines_.data(),
                        .lines = element_count(share.block.count),
                        .depth_offsets = depth_.offsets.data(),
                        .depth = depth_.steps,
                        .output = target,
                        .output_offsets = output_lines_.data()};

  switch (tiling_.lanes) {
    case Lanes::filters:
      for (int64_t group = 0; group < share.groups; ++group, panel.input += group_bytes_) {
        panel.window_sums = weights_->ones() != nullptr ? sum_windows(panel, workspace) : nullptr;
        for (int64_t filter = 0; filter < share.filters; filter += width) {
          panel.length = std::min(width, share.filters - filter);
          panel.output = target + (group * share.filters + filter) * filter_bytes;
          run_panel(panel, share.first_group + group, share.first_filter + filter);
        }
      }
      break;

    case Lanes::pixels:
      panel.lines = share.groups * share.filters;
      panel.length = output().plane_length(share.block.count);
      run_panel(panel, 0, share.first_group * group_filters_ + share.first_filter);
      break;

    case Lanes::channels:
      for (int64_t channel = 0; channel < share.groups; channel += width) {
        panel.input = gathered + channel;
        panel.length = std::min(width, share.groups - channel);
        panel.output = target + channel * filter_bytes;
        run_panel(panel, 0, share.first_group + channel);
      }
      break;
  }
}

void IntegerDirectPlan::run_panel(IntegerPanel panel, int64_t group, int64_t filter) const {
  panel.weights = weights_->weights(group, filter);
  panel.bias = weights_->bias(group, filter);
  panel.epilogue = weights_->epilogue(epilogue_, group, filter);
  panel.weight_zero_points = weights_->zero_points(group, filter);
  tiling_.kernel.run(panel);
}

const int32_t* IntegerDirectPlan::sum_windows(IntegerPanel panel, std::byte* workspace) const {
  panel.length = tiling_.lane_count;
  panel.weights = weights_->ones();
  panel.bias = weights_->zeros();
  panel.output = workspace;
  panel.output_offsets = window_lines_.data();
  panel.window_sums = nullptr;
  tiling_.kernel.run(panel);
  return reinterpret_cast<const int32_t*>(workspace);
}

enum class Products : uint8_t { plain, dot, small };

// The kernels for this problem, or null if they cannot serve it.
const kernels::IntegerKernelSet* kernels_for(const ConvProblem& problem, const ConvWeights& weights,
                                             Lanes lanes, Products products) {
  const kernels::IntegerKernelSet* set = integer_kernels(problem, products == Products::dot);
  const bool is_depthwise = problem.channels == 1 && problem.filters == 1;

  // Summing the windows pays only where many filters share the result.
  if (set == nullptr || (lanes == Lanes::channels && !is_depthwise) ||
      (lanes != Lanes::filters && products == Products::dot && !is_symmetric(weights))) {
    return nullptr;
  }
  if (products != Products::small) {
    return set;
  }
  set = &kernels::table<kernels::IntegerConvKernels>(problem.isa).small;
  return set->across_filters.run != nullptr && are_small(weights) ? set : nullptr;
}

template <Lanes Kind, Products Form>
std::optional<double> integer_direct_cost(const ConvProblem& problem, const ConvWeights& weights) {
  const kernels::IntegerKernelSet* set = kernels_for(problem, weights, Kind, Form);
  if (set == nullptr) {
    return std::nullopt;
  }
  return schedule(problem, weights, Tiling(problem, *set, Kind), 1).cycles() +
         IntegerWeights::cycles_per_call(weights, problem.channels * problem.taps());
}

template <const ConvAlgorithm& Self, Lanes Kind, Products Form>
constexpr ConvAlgorithm algorithm(std::string_view name) {
  return {name, integer_direct_cost<Kind, Form>,
          [](const ConvProblem& problem, const ConvWeights& weights,
             int threads) -> std::unique_ptr<ConvPlan> {
            const Tiling tiling(problem, *kernels_for(problem, weights, Kind, Form), Kind);
            return std::make_unique<IntegerDirectPlan>(Self.name, problem, weights, tiling,
                                                       threads);
          }};
}

}  // namespace

const ConvAlgorithm integer_filters =
    algorithm<integer_filters, Lanes::filters, Products::plain>("integer/filters");
const ConvAlgorithm integer_filters_dot =
    algorithm<integer_filters_dot, Lanes::filters, Products::dot>("integer/filters/dot");
const ConvAlgorithm integer_filters_small =
    algorithm<integer_filters_small, Lanes::filters, Products::small>("integer/filters/small");
const ConvAlgorithm integer_pixels =
    algorithm<integer_pixels, Lanes::pixels, Products::plain>("integer/pixels");
const ConvAlgorithm integer_pixels_dot =
    algorithm<integer_pixels_dot, Lanes::pixels, Products::dot>("integer/pixels/dot");
const ConvAlgorithm integer_channels =
    algorithm<integer_channels, Lanes::channels, Products::plain>("integer/channels");
const ConvAlgorithm integer_channels_dot =
    algorithm<integer_channels_dot, Lanes::channels, Products::dot>("integer/channels/dot");

}  // namespace stridewise

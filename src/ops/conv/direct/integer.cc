#include "ops/conv/direct/integer.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "kernels/amx/amx.h"
#include "ops/conv/direct/integer_tiling.h"
#include "ops/conv/integer_weights.h"
#include "ops/conv/tiling/driver.h"

namespace stridewise {
namespace {

using kernels::IntegerPanel;

// The words of input that a sum is made of, and where each weight goes to meet its element.
//
// Take three interleaved channels of bytes under three adjacent taps. The window's nine elements
// lie side by side, so they take three words, and the last has three bytes whose weights are zero:
//
//     element   r0 g0 b0 r1   g1 b1 r2 g2   b2 .  .  .
//     offsets   0             4             8
//     places    r: 0 3 6      g: 1 4 7      b: 2 5 8
struct Depth {
  Depth(const ConvProblem& problem, const IntegerTiling& tiling, const InputGather& input);

  std::vector<int64_t> offsets;
  std::vector<int64_t> places;  // By `[channel][tap]`.
  int64_t steps;
  int64_t run_steps;  // The offsets come in runs of so many neighbouring words.
};

Depth::Depth(const ConvProblem& problem, const IntegerTiling& tiling, const InputGather& input)
    : places(problem.channels * problem.taps()) {
  const std::vector<int64_t> taps = input.tap_offsets();
  const int64_t width = tiling.word_elements();

  if (tiling.lanes == Lanes::channels && problem.channels > 1) {
    offsets = taps;
    steps = std::ssize(taps);
    for (int64_t index = 0; index < std::ssize(places); ++index) {
      places[index] = index % steps * problem.channels + index / steps;
    }
  } else if (tiling.lanes == Lanes::channels) {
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

  run_steps = steps;
  for (int64_t step = 1; step < steps; ++step) {
    if (offsets[step] != offsets[step - 1] + tiling.step_words() * integer_word_bytes) {
      run_steps = std::gcd(run_steps, step);
    }
  }

  // `pmaddwd` multiplies int16, so the kernel splits a word of input into its even bytes and its
  // odd ones, and each half has a word of weights. Places 0 1 2 3 become 0 2 1 3.
  if (tiling.widens_bytes()) {
    for (int64_t& place : places) {
      place = place / 4 * 4 + place % 2 * 2 + place / 2 % 2;
    }
  }
}

WordFormat format_for(const IntegerTiling& tiling, const Depth& depth) {
  WordFormat format = tiling.format;
  format.places = depth.places;
  format.words = depth.steps * (tiling.widens_bytes() ? 2 : tiling.step_words());
  return format;
}

// Whether the input already lies as it would be gathered, and no word reaches past a pixel.
bool can_read_in_place(const ConvProblem& problem, const IntegerTiling& tiling,
                       const InputGather& input) {
  const PixelAxis& pixels = problem.axes[0];
  return tiling.lanes == Lanes::filters && tiling.kernel.tile_lines == 0 &&
         problem.input_dtype == tiling.kernel.input && problem.groups == 1 &&
         problem.channels % tiling.word_elements() == 0 && problem.axes.size() == 1 &&
         pixels.axis.kernel == 1 && pixels.axis.stride == 1 && !pixels.axis.is_padded() &&
         input.strides() == Dims{pixels.strides.input, problem.channel_strides.input};
}

class IntegerDirectPlan final : public TiledPlan {
 public:
  IntegerDirectPlan(std::string_view name, const ConvProblem& problem, const ConvWeights& weights,
                    const IntegerTiling& tiling, const TaskGrid& tasks, int threads);

 private:
  // Lays out a task's staged sums, and returns the room that they take.
  int64_t lay_out_sums();

  // The sums from a block's first to its last in one plane, gaps included.
  int64_t plane_length(const Dims& counts) const;

  const void* weights_of(const ConvTask& task) const override {
    return tiling_.lanes == Lanes::filters
               ? weights_.panel(task.first_group, task.first_filter).words
               : nullptr;
  }

  void compute(const ConvTask& task, const ConvOperands& operands,
               const TaskScratch& scratch) const override;
  void multiply(const ConvTask& task, const std::byte* block, const TaskScratch& scratch,
                std::byte* target) const;

  // Fills `workspace` with each line's sum of input, for weights that are not symmetric.
  const int32_t* sum_windows(IntegerPanel panel, std::byte* workspace) const;

  IntegerTiling tiling_;
  Depth depth_;
  IntegerWeights weights_;
  IntegerSkipping skipping_;
  bool reads_in_place_ = can_read_in_place(problem(), tiling_, input());

  Dims sum_strides_;
  int64_t group_bytes_;   // Between groups in the gathered input.
  int64_t filter_bytes_;  // Between filters where the kernel writes.
  OffsetTable input_lines_;
  OffsetTable output_lines_;
  OffsetTable window_lines_;
};

IntegerDirectPlan::IntegerDirectPlan(std::string_view name, const ConvProblem& problem,
                                     const ConvWeights& weights, const IntegerTiling& tiling,
                                     const TaskGrid& tasks, int threads)
    : TiledPlan(name, problem,
                {tasks, tiling.lanes, tiling.input, tasks.size().groups * problem.channels},
                threads),
      tiling_(tiling),
      depth_(problem, tiling, input()),
      weights_(weights, format_for(tiling, depth_), input().zero_point(), problem.epilogue) {
  const int64_t sums = lay_out_sums();
  const bool is_direct = OutputStore::is_direct(problem, tiling.lanes);
  const Dims input_strides = in_bytes(input().strides(), tiling.input.dtype);
  const Dims result_strides =
      in_bytes(is_direct ? output().strides() : sum_strides_, OutputStore::staged_dtype(problem));
  group_bytes_ = problem.channels * input_strides.back();
  filter_bytes_ = result_strides.back();

  const auto& [extents, groups, filters] = task_size();
  if (tiling.lanes == Lanes::pixels) {
    input_lines_ = offset_table({groups, filters}, {group_bytes_, 0}, 2);
    output_lines_ = even_offsets(groups * filters, filter_bytes_);
  } else {
    input_lines_ = offset_table(extents, input_strides, extents.size());
    output_lines_ = offset_table(extents, result_strides, extents.size());
  }

  const int64_t vector_bytes = tiling.lane_count * integer_word_bytes;
  if (weights_.ones() != nullptr) {
    window_lines_ = even_offsets(element_count(extents), vector_bytes);
  } else if (input().zero_point() == 0) {
    const int64_t width = tiling.format.width;
    skipping_ = {tiling.skipping,
                 {element_count(extents), filters, depth_.steps, depth_.run_steps},
                 width,
                 width * depth_.steps * tiling.step_words(),
                 problem.machine.caches};
  }
  const int64_t spacing = input_lines_.size() > 1 ? input_lines_[1] : 0;
  const int64_t norms = measuring_bytes(tiling.kernel, element_count(extents), depth_.steps);
  reserve_scratch(std::ssize(window_lines_) * vector_bytes + skipping_.scratch_bytes() + norms,
                  is_direct ? 0 : sums, 1, tiling.kernel.tile_lines * spacing);
}

int64_t IntegerDirectPlan::lay_out_sums() {
  const auto& [extents, groups, filters] = task_size();
  if (tiling_.lanes != Lanes::pixels) {
    sum_strides_ = scratch_strides(extents, groups * filters, tiling_.lanes);
    return element_count({element_count(extents), groups * filters});
  }

  // The kernel takes a plane as one long row, so its sums have the gaps that the input's rows have.
  sum_strides_ = input().strides();
  for (int64_t& stride : sum_strides_) {
    stride /= tiling_.input.pixel_step;
  }
  sum_strides_.back() = round_up(plane_length(extents), cache_line_bytes);
  return element_count({sum_strides_.back(), groups * filters});
}

int64_t IntegerDirectPlan::plane_length(const Dims& counts) const {
  int64_t length = 1;
  for (int axis = 0; axis < counts.size(); ++axis) {
    length += (counts[axis] - 1) * sum_strides_[axis];
  }
  return length;
}

void IntegerDirectPlan::compute(const ConvTask& task, const ConvOperands& operands,
                                const TaskScratch& scratch) const {
  const std::byte* block = scratch.input;
  if (reads_in_place_) {
    block = operands.x + task.block.start[0] * problem().axes[0].strides.input;
  } else {
    input().gather(operands.x, task.block, task.first_group * problem().channels,
                   task.groups * problem().channels, scratch.input);
  }
  deliver(patch_of(task), sum_strides_, operands, scratch,
          [&](const OutputTarget& target, const Dims& /*strides*/) {
            multiply(task, block, scratch, target.data);
          });
}

void IntegerDirectPlan::multiply(const ConvTask& task, const std::byte* block,
                                 const TaskScratch& scratch, std::byte* target) const {
  const int64_t width = tiling_.format.width;
  IntegerPanel panel = {
      .input = block,
      .line_offsets = input_lines_.data(),
      .lines = element_count(task.block.count),
      .depth_offsets = depth_.offsets.data(),
      .depth = depth_.steps,
      .next_weights = static_cast<const std::byte*>(scratch.next_weights),
      .output = target,
      .output_offsets = output_lines_.data(),
      .short_sums = {scratch.workspace + skipping_.scratch_bytes(), input().zero_point()}};

  switch (tiling_.lanes) {
    case Lanes::filters:
      for (int64_t group = 0; group < task.groups; ++group, panel.input += group_bytes_) {
        panel.window_sums =
            weights_.ones() != nullptr ? sum_windows(panel, scratch.workspace) : nullptr;
        panel.output = target + group * task.filters * filter_bytes_;
        multiply_words({tiling_.kernel, task.filters, width, filter_bytes_, skipping_,
                        depth_.run_steps, scratch.workspace},
                       panel, [&](int64_t filter, int64_t /*filters*/) {
                         return weights_.panel(task.first_group + group,
                                               task.first_filter + filter);
                       });
      }
      break;

    case Lanes::pixels:
      panel.lines = task.groups * task.filters;
      panel.length = plane_length(task.block.count);
      tiling_.kernel.run(weights_.panel(0, patch_of(task).first_filter).applied_to(panel));
      break;

    case Lanes::channels: {
      const OutputPatch patch = patch_of(task);
      panel.ends_in_lone_tap = problem().taps() % 4 == 1;
      panel.group_words = tiling_.group_words;
      for (int64_t channel = 0; channel < patch.filters; channel += width) {
        panel.input = block + channel;
        panel.length = std::min(width, patch.filters - channel);
        panel.output = target + channel * filter_bytes_;
        tiling_.kernel.run(weights_.panel(0, patch.first_filter + channel).applied_to(panel));
      }
      break;
    }
  }
}

const int32_t* IntegerDirectPlan::sum_windows(IntegerPanel panel, std::byte* workspace) const {
  panel.length = tiling_.lane_count;
  panel.weights = panel.next_weights = weights_.ones();
  panel.bias = weights_.zeros();
  panel.output = workspace;
  panel.output_offsets = window_lines_.data();
  panel.window_sums = nullptr;
  tiling_.kernel.run(panel);
  return reinterpret_cast<const int32_t*>(workspace);
}

enum class Products : uint8_t { plain, dot, small, short_sums, tiles };

// The kernels for this problem, or null if they cannot serve it.
const kernels::IntegerKernelSet* kernels_for(const ConvProblem& problem, const ConvWeights& weights,
                                             Lanes lanes, Products products) {
  const kernels::IntegerKernelSet* set = integer_kernels(problem, products == Products::dot);
  const int64_t width = problem.channels;
  const bool keeps_channels =
      width == problem.filters &&
      (width == 1 || (products == Products::dot && (width == 4 || width == 8 || width == 16)));

  // Summing the windows pays only where many filters share the result.
  if (set == nullptr || (lanes == Lanes::channels && !keeps_channels) ||
      (lanes == Lanes::pixels && problem.shuffle.factor > 1) ||
      (lanes != Lanes::filters && products == Products::dot && !is_symmetric(weights))) {
    return nullptr;
  }
  const auto& table = kernels::table<kernels::IntegerGemmKernels>(problem.machine.isa);
  switch (products) {
    case Products::small:
      return table.small.across_filters.run != nullptr && are_small(weights) ? &table.small
                                                                             : nullptr;
    case Products::short_sums:
      return table.short_sums.across_filters.run != nullptr && suit_short_sums(problem, weights)
                 ? &table.short_sums
                 : nullptr;
    case Products::tiles:
      return problem.machine.has_tile_products && is_symmetric(weights)
                 ? &kernels::table<kernels::AmxKernels>(problem.machine.isa).bytes
                 : nullptr;
    default:
      return set;
  }
}

template <Lanes Kind, Products Form>
std::optional<double> integer_direct_cost(const ConvProblem& problem, const ConvWeights& weights) {
  const kernels::IntegerKernelSet* set = kernels_for(problem, weights, Kind, Form);
  if (set == nullptr) {
    return std::nullopt;
  }
  const IntegerTiling tiling(problem, *set, Kind);
  return integer_schedule(problem, weights, tiling, 1).cycles +
         readying_cycles(problem.machine.rates, weights, problem.channels * problem.taps(),
                         element_bytes(tiling.kernel.weights));
}

template <const ConvAlgorithm& Self, Lanes Kind, Products Form>
constexpr ConvAlgorithm algorithm(std::string_view name) {
  return {name, integer_direct_cost<Kind, Form>,
          [](const ConvProblem& problem, const ConvWeights& weights,
             int threads) -> std::unique_ptr<ConvPlan> {
            const IntegerTiling tiling(problem, *kernels_for(problem, weights, Kind, Form), Kind);
            return std::make_unique<IntegerDirectPlan>(
                Self.name, problem, weights, tiling,
                integer_schedule(problem, weights, tiling, threads).tasks, threads);
          }};
}

}  // namespace

const ConvAlgorithm integer_filters =
    algorithm<integer_filters, Lanes::filters, Products::plain>("integer/filters");
const ConvAlgorithm integer_filters_dot =
    algorithm<integer_filters_dot, Lanes::filters, Products::dot>("integer/filters/dot");
const ConvAlgorithm integer_filters_small =
    algorithm<integer_filters_small, Lanes::filters, Products::small>("integer/filters/small");
const ConvAlgorithm integer_filters_short =
    algorithm<integer_filters_short, Lanes::filters, Products::short_sums>("integer/filters/short");
const ConvAlgorithm integer_filters_tiles =
    algorithm<integer_filters_tiles, Lanes::filters, Products::tiles>("integer/filters/amx");
const ConvAlgorithm integer_pixels =
    algorithm<integer_pixels, Lanes::pixels, Products::plain>("integer/pixels");
const ConvAlgorithm integer_pixels_dot =
    algorithm<integer_pixels_dot, Lanes::pixels, Products::dot>("integer/pixels/dot");
const ConvAlgorithm integer_channels =
    algorithm<integer_channels, Lanes::channels, Products::plain>("integer/channels");
const ConvAlgorithm integer_channels_dot =
    algorithm<integer_channels_dot, Lanes::channels, Products::dot>("integer/channels/dot");

}  // namespace stridewise

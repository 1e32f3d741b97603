#include "ops/conv/winograd/integer.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "kernels/winograd/integer.h"
#include "ops/conv/integer_weights.h"
#include "ops/conv/tiling/driver.h"
#include "ops/conv/winograd/square_tiles.h"

namespace stridewise {
namespace {

using kernels::IntegerTile;
using kernels::TileRow;

constexpr int64_t side = IntegerTile::side;
constexpr int64_t tile_points = IntegerTile::points;
constexpr int64_t window_taps = SquareTiles::taps;
constexpr SquareTiles tiles_of_four = {IntegerTile::outputs};

// Vector operations, for one vector in one tile.
constexpr double input_transform_operations = 175;
constexpr double output_transform_operations = 225;

constexpr InputFormat centered_input = {.dtype = DType::int16};

bool applies(const ConvProblem& problem, const ConvWeights& weights) {
  constexpr int64_t most_exact_channels =
      IntegerTile::largest_sum / (window_taps * 255 * IntegerTile::largest_weight);
  return SquareTiles::suit(problem) && problem.channels <= most_exact_channels &&
         is_symmetric(weights);
}

// From `[channel][tap]` to `[point][channel]`. Channels go innermost, so that the loops vectorise.
void transform_weights(std::span<const int16_t> weights, std::span<int16_t> values) {
  constexpr int64_t batch = 32;
  const auto transform = [](int point, int first, int second, int third) {
    const int16_t* factors = IntegerTile::weight_matrix[point];
    return static_cast<int16_t>(factors[0] * first + factors[1] * second + factors[2] * third);
  };

  const int64_t channels = std::ssize(weights) / window_taps;
  for (int64_t first = 0; first < channels; first += batch) {
    const int64_t count = std::min(batch, channels - first);
    int16_t window[window_taps][batch] = {};
    for (int64_t channel = 0; channel < count; ++channel) {
      for (int64_t tap = 0; tap < window_taps; ++tap) {
        window[tap][channel] = weights[(first + channel) * window_taps + tap];
      }
    }

    for (int row = 0; row < side; ++row) {
      int16_t halfway[3][batch];
      for (int tap = 0; tap < 3; ++tap) {
        for (int64_t channel = 0; channel < batch; ++channel) {
          halfway[tap][channel] = transform(row, window[tap][channel], window[3 + tap][channel],
                                            window[6 + tap][channel]);
        }
      }
      for (int column = 0; column < side; ++column) {
        for (int64_t channel = 0; channel < count; ++channel) {
          values[(row * side + column) * channels + first + channel] =
              transform(column, halfway[0][channel], halfway[1][channel], halfway[2][channel]);
        }
      }
    }
  }
}

Schedule schedule(const ConvProblem& problem, int threads) {
  const Rates& rates = problem.machine.rates;
  const WordFormat format = dense_format(problem);
  const int64_t steps = divide_up(problem.channels, 2);

  const auto estimate = [&](const TaskSize& size) -> TaskCost {
    const TaskCost staging =
        InputGather::cost(problem, centered_input, size.extents, size.groups * problem.channels) +
        OutputStore::cost(problem, Lanes::filters, size);
    const int64_t tiles = tiles_of_four.count(size.extents);
    const auto inputs = static_cast<double>(tiles * divide_up(steps, format.granule));
    const auto outputs = static_cast<double>(tiles * divide_up(size.filters, format.granule));
    const double per_group =
        (inputs * input_transform_operations + outputs * output_transform_operations) *
            rates.vector_operation +
        tile_points * dense_cycles(rates, format, tiles, size.filters, steps);

    // The input and the output pass through the cache once, and count for less.
    const int64_t workspace = tile_points * tiles * (steps + format.width) * integer_word_bytes;
    return {staging.cycles + static_cast<double>(size.groups) * per_group,
            static_cast<double>(workspace) + staging.cached_bytes / 2};
  };

  return quickest_tasks(TaskSpace::of(problem),
                        {{tiles_of_four.granules(problem), 1, format.width}},
                        integer_cache_budget(problem.machine), threads, estimate);
}

// A filter's words run `[point][pair of channels]`.
WordFormat transformed_format(const ConvProblem& problem) {
  const int64_t steps = divide_up(problem.channels, 2);
  WordFormat format = dense_format(problem);
  format.dtype = DType::int16;
  format.words = tile_points * steps;
  const OffsetTable places = offset_table({tile_points, problem.channels}, {2 * steps, 1}, 2);
  format.places.assign(places.begin(), places.end());
  format.transform = transform_weights;
  return format;
}

// The workspace holds the transformed input, then one panel's sums, each as `[point][tile]`.
class IntegerWinogradPlan final : public TiledPlan {
 public:
  IntegerWinogradPlan(std::string_view name, const ConvProblem& problem, const ConvWeights& weights,
                      const kernels::IntegerKernel& kernel, const TaskGrid& tasks, int threads);

 private:
  void compute(const ConvTask& task, const ConvOperands& operands,
               const TaskScratch& scratch) const override;

  // `strides` are the target's, in bytes.
  void compute_group(const ConvTask& task, int64_t group, const TaskScratch& scratch,
                     std::byte* target, const Dims& strides) const;
  void transform_input(const Dims& counts, const int16_t* inputs, int16_t* values) const;
  void multiply(int64_t tiles, const std::byte* weights, int64_t filters, const std::byte* values,
                std::byte* sums) const;
  void transform_output(const Dims& counts, const WordPanel& panel, int64_t filters,
                        const int32_t* sums, std::byte* target, const Dims& strides) const;

  kernels::IntegerKernel kernel_;
  const kernels::IntegerWinogradKernels& transforms_;
  IntegerWeights weights_;
  int64_t padded_channels_;
  int64_t width_;
  int64_t granule_;

  Dims input_strides_ = input().strides();
  Dims sum_strides_;
  int64_t input_point_bytes_;
  int64_t sums_point_bytes_;
  OffsetTable depth_offsets_;
  OffsetTable input_lines_;
  OffsetTable sums_lines_;
};

IntegerWinogradPlan::IntegerWinogradPlan(std::string_view name, const ConvProblem& problem,
                                         const ConvWeights& weights,
                                         const kernels::IntegerKernel& kernel,
                                         const TaskGrid& tasks, int threads)
    : TiledPlan(name, problem,
                {tasks, Lanes::filters, centered_input, tasks.size().groups * problem.channels},
                threads),
      kernel_(kernel),
      transforms_(kernels::table<kernels::IntegerWinogradKernels>(problem.machine.isa)),
      weights_(weights, transformed_format(problem), input().zero_point(), problem.epilogue) {
  const int64_t steps = divide_up(problem.channels, 2);
  const WordFormat format = dense_format(problem);
  width_ = format.width;
  granule_ = format.granule;
  padded_channels_ = 2 * round_up(steps, granule_);

  const auto& [extents, groups, filters] = task_size();
  const int64_t tiles = tiles_of_four.count(extents);
  input_point_bytes_ = odd_cache_lines(tiles * padded_channels_ / 2) * integer_word_bytes;
  sums_point_bytes_ = odd_cache_lines(tiles * width_) * integer_word_bytes;
  depth_offsets_ = even_offsets(steps, integer_word_bytes);
  input_lines_ = even_offsets(tiles, padded_channels_ * 2);
  sums_lines_ = even_offsets(tiles, width_ * integer_word_bytes);

  sum_strides_ = scratch_strides(extents, groups * filters, Lanes::filters);
  const int64_t sums = element_count({element_count(extents), groups * filters});
  reserve_scratch(tile_points * (input_point_bytes_ + sums_point_bytes_),
                  OutputStore::is_direct(problem, Lanes::filters) ? 0 : sums);
}

void IntegerWinogradPlan::compute(const ConvTask& task, const ConvOperands& operands,
                                  const TaskScratch& scratch) const {
  input().gather(operands.x, task.block, task.first_group * problem().channels,
                 task.groups * problem().channels, scratch.input);
  deliver(patch_of(task), sum_strides_, operands, scratch,
          [&](const OutputTarget& target, const Dims& strides) {
            const Dims bytes = in_bytes(strides, OutputStore::staged_dtype(problem()));
            for (int64_t group = 0; group < task.groups; ++group) {
              compute_group(task, group, scratch, target.data + group * task.filters * bytes.back(),
                            bytes);
            }
          });
}

void IntegerWinogradPlan::compute_group(const ConvTask& task, int64_t group,
                                        const TaskScratch& scratch, std::byte* target,
                                        const Dims& strides) const {
  const Dims& counts = task.block.count;
  std::byte* const sums = scratch.workspace + tile_points * input_point_bytes_;
  transform_input(counts,
                  reinterpret_cast<const int16_t*>(scratch.input) + group * problem().channels,
                  reinterpret_cast<int16_t*>(scratch.workspace));

  for (int64_t filter = 0; filter < task.filters; filter += width_) {
    const int64_t filters = std::min(width_, task.filters - filter);
    const auto panel = weights_.panel(task.first_group + group, task.first_filter + filter);
    multiply(tiles_of_four.count(counts), panel.words, round_up(filters, granule_),
             scratch.workspace, sums);
    transform_output(counts, panel, filters, reinterpret_cast<const int32_t*>(sums),
                     target + filter * strides.back(), strides);
  }
}

// Where a tile overhangs the block it reads stale inputs. Any 8-bit value keeps the transform
// within int16, so they cancel out of the outputs that exist.
void IntegerWinogradPlan::transform_input(const Dims& counts, const int16_t* inputs,
                                          int16_t* values) const {
  tiles_of_four.for_each_row(counts, input_strides_,
                             {.length = problem().channels,
                              .point_stride = input_point_bytes_ / 2,
                              .tile_stride = padded_channels_},
                             [&](const TileRow& tiles, int64_t offset, int64_t first_tile) {
                               transforms_.transform_input(tiles, inputs + offset,
                                                           values + first_tile * padded_channels_);
                             });
}

// One matrix product for each point.
void IntegerWinogradPlan::multiply(int64_t tiles, const std::byte* weights, int64_t filters,
                                   const std::byte* values, std::byte* sums) const {
  kernels::IntegerPanel panel = {.input = values,
                                 .line_offsets = input_lines_.data(),
                                 .lines = tiles,
                                 .depth_offsets = depth_offsets_.data(),
                                 .depth = std::ssize(depth_offsets_),
                                 .length = filters,
                                 .weights = weights,
                                 .bias = weights_.zeros(),
                                 .output = sums,
                                 .output_offsets = sums_lines_.data()};
  for (int64_t point = 0; point < tile_points; ++point) {
    panel.next_weights = panel.weights + panel.depth * filters * integer_word_bytes;
    kernel_.run(panel);
    panel.input += input_point_bytes_;
    panel.weights = panel.next_weights;
    panel.output += sums_point_bytes_;
  }
}

void IntegerWinogradPlan::transform_output(const Dims& counts, const WordPanel& panel,
                                           int64_t filters, const int32_t* sums, std::byte* target,
                                           const Dims& strides) const {
  tiles_of_four.for_each_row(counts, strides,
                             {.length = filters,
                              .point_stride = sums_point_bytes_ / integer_word_bytes,
                              .tile_stride = width_},
                             [&](const TileRow& tiles, int64_t offset, int64_t first_tile) {
                               transforms_.transform_output(tiles, sums + first_tile * width_,
                                                            panel.bias, panel.epilogue,
                                                            target + offset);
                             });
}

template <bool DotProducts>
std::optional<double> integer_winograd_cost(const ConvProblem& problem,
                                            const ConvWeights& weights) {
  if (integer_kernels(problem, DotProducts) == nullptr || !applies(problem, weights)) {
    return std::nullopt;
  }

  const double arithmetic = schedule(problem, 1).cycles;
  const double readying = readying_cycles(problem.machine.rates, weights,
                                          tile_points * problem.channels, sizeof(int16_t));

  // Without dot products the direct kernels take a third longer than they estimate, on Zen 3, and
  // this one does not.
  if (!problem.machine.has_dot_products) {
    return 0.75 * (arithmetic + readying);
  }
  return is_in_network(weights.use()) ? overlapped_cycles(arithmetic, readying)
                                      : arithmetic + readying;
}

template <bool DotProducts>
std::unique_ptr<ConvPlan> integer_winograd_plan(const ConvProblem& problem,
                                                const ConvWeights& weights, int threads) {
  return std::make_unique<IntegerWinogradPlan>(
      DotProducts ? integer_winograd_dot.name : integer_winograd.name, problem, weights,
      integer_kernels(problem, DotProducts)->across_filters_wide, schedule(problem, threads).tasks,
      threads);
}

}  // namespace

const ConvAlgorithm integer_winograd = {"integer/winograd", integer_winograd_cost<false>,
                                        integer_winograd_plan<false>};
const ConvAlgorithm integer_winograd_dot = {"integer/winograd/dot", integer_winograd_cost<true>,
                                            integer_winograd_plan<true>};

}  // namespace stridewise

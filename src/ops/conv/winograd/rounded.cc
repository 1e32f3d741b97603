#include "ops/conv/winograd/rounded.h"

#include <algorithm>
#include <array>

#include "core/check.h"
#include "core/shape.h"
#include "kernels/gemm/float.h"
#include "kernels/winograd/rounded.h"
#include "ops/conv/direct/rounded.h"
#include "ops/conv/tiling/driver.h"
#include "ops/conv/winograd/float.h"
#include "ops/conv/winograd/square_tiles.h"
#include "ops/shape/rules.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

using Transforms = kernels::RoundedWinogradKernels;

constexpr SquareTiles tiles_of_two = {Transforms::outputs};

// A spare channel holds the border's zero, and meets weights of zero.
constexpr InputFormat paired_floats = {.channel_granule = 2};

int64_t words_of(int64_t channels) {
  return divide_up(channels, 2);
}

// A filter's words run `[point][pair of channels]`.
struct PointWeights {
  struct Format {
    PanelFormat panels;
    Isa isa;

    bool operator==(const Format&) const = default;
  };

  PointWeights(const ConvWeights& source, const Format& format)
      : panels(transformed(source.w().read(), format.isa), source.bias(), format.panels) {}

  static Tensor transformed(const View& w, Isa isa) {
    const int64_t filters = w.shape()[0];
    const int64_t channels = w.shape()[1];
    const int64_t pitch = 2 * words_of(channels);
    const Tensor by_tap = copy(w.permute(channels_last_order(w.rank())));
    Tensor values = Tensor::full({filters, Transforms::points * pitch}, 0, DType::bfloat16);
    for (int64_t filter = 0; filter < filters; ++filter) {
      kernels::table<Transforms>(isa).transform_weights(
          static_cast<const float*>(by_tap.data()) + filter * by_tap.strides()[0], channels,
          static_cast<uint16_t*>(values.data()) + filter * values.strides()[0], pitch);
    }
    return values;
  }

  PackedPanels panels;
};

Schedule rounded_schedule(const ConvProblem& problem, int threads) {
  const Rates& rates = problem.machine.rates;
  const PanelFormat format = rounded_panels(problem);
  const auto words = static_cast<double>(words_of(problem.channels));
  const auto input_vectors =
      static_cast<double>(divide_up(words_of(problem.channels), format.granule));

  // For one vector in one tile.
  constexpr double input_operations = 64;
  constexpr double output_operations = 36;

  const auto estimate = [&](const TaskSize& size) -> TaskCost {
    const TaskCost staging =
        InputGather::cost(problem, paired_floats, size.extents, problem.channels) +
        OutputStore::cost(problem, Lanes::filters, size);
    const auto tiles = static_cast<double>(tiles_of_two.count(size.extents));
    const auto vectors = static_cast<double>(divide_up(size.filters, format.granule));
    const auto panels = static_cast<double>(divide_up(size.filters, format.width));

    const double transforms = tiles *
                              (input_vectors * input_operations + vectors * output_operations) *
                              rates.vector_operation;
    const double per_point =
        tiles * vectors * (words * rates.multiply_add + rates.vector_store) +
        panels * rates.kernel_call +
        vectors * words * static_cast<double>(format.granule * float_bytes) * rates.fetched_byte;
    const double workspace =
        Transforms::points * tiles * (words + static_cast<double>(format.width)) * float_bytes;
    return {staging.cycles + transforms + Transforms::points * per_point,
            workspace + staging.cached_bytes / 2};
  };

  TaskSpace space = TaskSpace::of(problem);
  TaskRules rules = {.granule = {tiles_of_two.granules(problem), 1, format.width},
                     .joins_groups = false};

  // Seven rows of tiles would leave one of two threads idle for a quarter of the time.
  if (space.pixels[0] % (rules.granule.extents[0] * threads) == 0) {
    keep_rows_with_threads(problem, threads, space, rules);
  }

  // Each block reads all the weights, so the more there are, the larger it should be.
  const int64_t cache = problem.machine.caches.second;
  const int64_t weight_bytes =
      Transforms::points * words_of(problem.channels) * problem.filters * float_bytes;
  return quickest_tasks(space, rules, {std::clamp(weight_bytes, 3 * cache / 8, 3 * cache / 4)},
                        threads, estimate);
}

// The workspace holds the transformed input, then one panel's sums, each as `[point][tile]`.
class RoundedWinogradPlan final : public TiledPlan {
 public:
  RoundedWinogradPlan(const ConvProblem& problem, const ConvWeights& weights, int threads);

 private:
  const void* weights_of(const ConvTask& task) const override {
    return weights_->panels.words(task.first_group, task.first_filter, 0);
  }

  void compute(const ConvTask& task, const ConvOperands& operands,
               const TaskScratch& scratch) const override;

  void transform_input(const Dims& block, const TaskScratch& scratch) const;
  void multiply(const ConvTask& task, int64_t filter, int64_t filters,
                const TaskScratch& scratch) const;
  void transform_output(const Dims& block, const float* bias, int64_t filters,
                        const TaskScratch& scratch, const OutputTarget& target,
                        const Dims& strides) const;

  float* sums_in(const TaskScratch& scratch) const {
    return reinterpret_cast<float*>(scratch.workspace + Transforms::points * input_point_bytes_);
  }

  const Transforms& transforms_ = kernels::table<Transforms>(problem().machine.isa);
  PanelFormat format_ = rounded_panels(problem());
  std::shared_ptr<const PointWeights> weights_;

  int64_t words_ = words_of(problem().channels);
  int64_t padded_words_ = round_up(words_, format_.granule);
  int64_t most_tiles_ = tiles_of_two.count(task_size().extents);
  int64_t input_point_bytes_ = odd_cache_lines(most_tiles_ * padded_words_) * float_bytes;
  int64_t sums_point_bytes_ = odd_cache_lines(most_tiles_ * format_.width) * float_bytes;

  Dims input_strides_ = input().strides();
  Dims sum_strides_ = scratch_strides(task_size().extents, format_.width, Lanes::filters);
  OffsetTable depth_offsets_ = even_offsets(words_, 1);
  OffsetTable input_lines_ = even_offsets(most_tiles_, padded_words_);
  OffsetTable sums_lines_ = even_offsets(most_tiles_, format_.width);
};

RoundedWinogradPlan::RoundedWinogradPlan(const ConvProblem& problem, const ConvWeights& weights,
                                         int threads)
    : TiledPlan(rounded_winograd.name, problem,
                {rounded_schedule(problem, threads).tasks, Lanes::filters, paired_floats,
                 problem.channels},
                threads),
      weights_(weights.packed<PointWeights>({format_, problem.machine.isa})) {
  reserve_scratch(Transforms::points * (input_point_bytes_ + sums_point_bytes_),
                  element_count(task_size().extents) * format_.width);
}

void RoundedWinogradPlan::compute(const ConvTask& task, const ConvOperands& operands,
                                  const TaskScratch& scratch) const {
  input().gather(operands.x, task.block, task.first_group * problem().channels, problem().channels,
                 scratch.input);
  transform_input(task.block.count, scratch);

  for (int64_t filter = 0; filter < task.filters; filter += format_.width) {
    const int64_t filters = std::min(format_.width, task.filters - filter);
    const float* const bias = weights_->panels.bias(task.first_group, task.first_filter + filter);
    multiply(task, filter, filters, scratch);
    deliver({task.block, patch_of(task).first_filter + filter, filters}, sum_strides_, operands,
            scratch, [&](const OutputTarget& target, const Dims& strides) {
              transform_output(task.block.count, bias, filters, scratch, target, strides);
            });
  }
}

// Where a tile overhangs the block it reads stale inputs, which reach no output that exists.
void RoundedWinogradPlan::transform_input(const Dims& block, const TaskScratch& scratch) const {
  tiles_of_two.for_each_row(
      block, input_strides_,
      {.length = 2 * words_,
       .point_stride = input_point_bytes_ / 2,
       .tile_stride = 2 * padded_words_},
      [&](const kernels::TileRow& tiles, int64_t offset, int64_t first_tile) {
        transforms_.transform_input(
            tiles, reinterpret_cast<const float*>(scratch.input) + offset,
            reinterpret_cast<uint16_t*>(scratch.workspace) + first_tile * tiles.tile_stride);
      });
}

// One matrix product for each point.
void RoundedWinogradPlan::multiply(const ConvTask& task, int64_t filter, int64_t filters,
                                   const TaskScratch& scratch) const {
  static constexpr std::array<float, 64> no_bias = {};
  STRIDEWISE_DCHECK(format_.width <= std::ssize(no_bias));
  const auto weights_at = [&](int64_t first, int64_t point) {
    return weights_->panels.words(task.first_group, task.first_filter + first, point * words_);
  };
  const void* const after_last = filter + filters < task.filters   ? weights_at(filter + filters, 0)
                                 : scratch.next_weights != nullptr ? scratch.next_weights
                                                                   : weights_at(0, 0);

  const auto& table = kernels::table<kernels::GemmKernels>(problem().machine.isa);
  kernels::GemmPanel panel = {.input = scratch.workspace,
                              .line_offsets = input_lines_.data(),
                              .lines = tiles_of_two.count(task.block.count),
                              .line_pixels = 1,
                              .depth_offsets = depth_offsets_.data(),
                              .depth = words_,
                              .is_depth_contiguous = true,
                              .filters = filters,
                              .bias = no_bias.data(),
                              .result = {sums_in(scratch), sums_lines_.data(), 1}};
  for (int64_t point = 0; point < Transforms::points; ++point) {
    panel.input = scratch.workspace + point * input_point_bytes_;
    panel.weights = weights_at(filter, point);
    panel.next_weights =
        point + 1 < Transforms::points ? weights_at(filter, point + 1) : after_last;
    table.bfloat16_dot_across_filters.run(panel);
    panel.result.data += sums_point_bytes_ / float_bytes;
  }
}

void RoundedWinogradPlan::transform_output(const Dims& block, const float* bias, int64_t filters,
                                           const TaskScratch& scratch, const OutputTarget& target,
                                           const Dims& strides) const {
  tiles_of_two.for_each_row(block, strides,
                            {.length = filters,
                             .point_stride = sums_point_bytes_ / float_bytes,
                             .tile_stride = format_.width},
                            [&](const kernels::TileRow& tiles, int64_t offset, int64_t first_tile) {
                              const OutputTarget row = target.moved_by(offset);
                              transforms_.transform_output(
                                  tiles, sums_in(scratch) + first_tile * format_.width, bias,
                                  row.epilogue, row.floats());
                            });
}

std::optional<double> rounded_winograd_cost(const ConvProblem& problem,
                                            const ConvWeights& /*weights*/) {
  if (!problem.may_round || !problem.machine.rounds_activations() || problem.is_strict ||
      problem.fill.code() != 0 || !SquareTiles::suit(problem)) {
    return std::nullopt;
  }
  return rounded_schedule(problem, 1).cycles;
}

std::unique_ptr<ConvPlan> rounded_winograd_plan(const ConvProblem& problem,
                                                const ConvWeights& weights, int threads) {
  return std::make_unique<RoundedWinogradPlan>(problem, weights, threads);
}

}  // namespace

const ConvAlgorithm rounded_winograd = {"bfloat16/winograd", rounded_winograd_cost,
                                        rounded_winograd_plan, objection_to_winograd};

}  // namespace stridewise

#include "ops/conv/direct/float.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "ops/conv/direct/schedule.h"
#include "ops/conv/tiling/gather.h"
#include "ops/conv/tiling/store.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

// What one task computes.
struct Share {
  Block block;
  int64_t group;
  int64_t first_filter;
  int64_t end_filter;
};

class DirectPlan final : public ConvPlan {
 public:
  DirectPlan(const ConvProblem& problem, const ConvWeights& weights, Lanes lanes, int threads);

  std::string_view name() const override;
  int64_t scratch_bytes() const override { return workers_.bytes(); }

  void run(const ConvOperands& operands, std::byte* scratch) const override {
    parallel_for(schedule_.tasks, threads_, [&](int64_t task, int worker) {
      compute(share_of(task), operands, workers_.share<float>(scratch, worker));
    });
  }

 private:
  int64_t part_filters() const { return schedule_.part_panels * tiling_.format.width; }

  Share share_of(int64_t task) const;
  void compute(const Share& share, const ConvOperands& operands, float* scratch) const;
  void add_chunk(const Share& share, const BlockInput& input, int64_t first_step, int64_t end_step,
                 const ConvOperands& operands, float* scratch) const;

  ConvProblem problem_;
  DirectTiling tiling_;
  DirectSchedule schedule_;
  InputGather gather_;
  OutputStore store_;
  std::shared_ptr<const PackedWeights> weights_;
  int threads_;

  Dims sum_strides_;
  std::vector<int64_t> sum_lines_;
  std::vector<int64_t> output_lines_;

  // A worker's scratch holds its panels' sums, then what the store needs, then the gathered input.
  int64_t sums_spacing_;
  int64_t store_start_;
  int64_t input_start_;
  WorkerScratch workers_;
};

DirectPlan::DirectPlan(const ConvProblem& problem, const ConvWeights& weights, Lanes lanes,
                       int threads)
    : problem_(problem),
      tiling_(problem, lanes),
      schedule_(schedule_direct(problem, tiling_, threads)),
      gather_(problem, schedule_.grid.extents(), tiling_.chunk_channels, lanes, tiling_.lane_count),
      store_(problem, lanes),
      weights_(weights.packed<PackedWeights>(tiling_.format)),
      threads_(static_cast<int>(std::min<int64_t>(threads, schedule_.tasks))) {
  const Dims& extents = schedule_.grid.extents();
  sum_strides_ = scratch_strides(extents, tiling_.format.width, lanes);
  sum_lines_ = offset_table(extents, sum_strides_, line_rank(extents, lanes));
  output_lines_ = offset_table(extents, store_.strides(), line_rank(extents, lanes));

  // After a single pass a panel is finished, and the next can reuse its room.
  const int64_t panel_floats =
      round_up(element_count(extents) * tiling_.format.width, floats_per_cache_line);
  sums_spacing_ = tiling_.is_single_pass() ? 0 : panel_floats;
  store_start_ = (schedule_.part_panels - 1) * sums_spacing_ + panel_floats;
  input_start_ = store_start_ + store_.scratch_floats(panel_floats);
  workers_ = {threads_, (input_start_ + gather_.scratch_floats()) * float_bytes};
}

std::string_view DirectPlan::name() const {
  return tiling_.lanes == Lanes::filters ? direct_across_filters.name : direct_across_pixels.name;
}

Share DirectPlan::share_of(int64_t task) const {
  const int64_t blocks = schedule_.grid.size();
  const int64_t slices = schedule_.tasks / blocks;
  const int64_t slice = schedule_.blocks_first ? task / blocks : task % slices;
  const int64_t first_filter = slice % schedule_.parts * part_filters();
  return {.block = schedule_.grid[schedule_.blocks_first ? task % blocks : task / slices],
          .group = slice / schedule_.parts,
          .first_filter = first_filter,
          .end_filter = std::min(first_filter + part_filters(), tiling_.filters)};
}

void DirectPlan::compute(const Share& share, const ConvOperands& operands, float* scratch) const {
  for (int64_t channel = 0; channel < problem_.channels; channel += tiling_.chunk_channels) {
    const int64_t channels = std::min(tiling_.chunk_channels, problem_.channels - channel);
    const BlockInput input =
        gather_.open(operands.x, share.block, share.group * problem_.channels + channel, channels,
                     scratch + input_start_);
    add_chunk(share, input, channel * tiling_.taps, (channel + channels) * tiling_.taps, operands,
              scratch);
  }
}

// Adds the products of a range of depth steps to each of the share's panels.
void DirectPlan::add_chunk(const Share& share, const BlockInput& input, int64_t first_step,
                           int64_t end_step, const ConvOperands& operands, float* scratch) const {
  const int64_t width = tiling_.format.width;
  const Dims& counts = share.block.count;
  const int64_t lines =
      element_count({counts.begin(), counts.begin() + line_rank(counts, tiling_.lanes)});

  float* sums = scratch;
  for (int64_t filter = share.first_filter; filter < share.end_filter; filter += width) {
    const OutputPatch output = {.block = share.block,
                                .first_filter = share.group * tiling_.filters + filter,
                                .filters = std::min(width, share.end_filter - filter)};

    // The next panel in this chunk, or else the first in the next.
    const float* next_panel =
        filter + width < share.end_filter
            ? weights_->weights(share.group, filter + width, first_step)
            : weights_->weights(share.group, share.first_filter, end_step % tiling_.depth);

    for (int64_t step = first_step; step < end_step;) {
      const int64_t end = std::min(step + tiling_.pass_depth, end_step);
      kernels::GemmPanel panel = {
          .input = input.data,
          .line_offsets = input.line_offsets,
          .lines = lines,
          .line_pixels = counts.back(),
          .depth_offsets = input.depth_offsets + (step - first_step),
          .depth = end - step,
          .is_depth_contiguous = input.is_depth_contiguous,
          .weights = weights_->weights(share.group, filter, step),
          .filters = output.filters,
          .next_weights = end < end_step ? weights_->weights(share.group, filter, end) : next_panel,
          .bias = weights_->bias(share.group, filter),
          .previous = {step == 0 ? nullptr : sums, sum_lines_.data(), sum_strides_.back()},
          .result = {sums, sum_lines_.data(), sum_strides_.back()}};

      const bool is_last = end == tiling_.depth;
      const auto target = is_last ? store_.target(operands, output) : std::nullopt;
      if (target) {
        panel.result = {target->data, output_lines_.data(), store_.strides().back()};
        panel.epilogue = target->epilogue;
      }
      tiling_.kernel.run(panel);
      if (is_last && !target) {
        store_.finish(sums, sum_strides_, operands, output, scratch + store_start_);
      }
      step = end;
    }
    sums += sums_spacing_;
  }
}

template <Lanes Kind>
std::optional<double> direct_cost(const ConvProblem& problem, const ConvWeights& /*weights*/) {
  if (!problem.sums_in_float32() || (Kind == Lanes::pixels && !problem.allows_pixel_lanes())) {
    return std::nullopt;
  }
  return schedule_direct(problem, DirectTiling(problem, Kind), 1).cycles;
}

template <Lanes Kind>
std::unique_ptr<ConvPlan> direct_plan(const ConvProblem& problem, const ConvWeights& weights,
                                      int threads) {
  return std::make_unique<DirectPlan>(problem, weights, Kind, threads);
}

}  // namespace

const ConvAlgorithm direct_across_filters = {"direct/filters", direct_cost<Lanes::filters>,
                                             direct_plan<Lanes::filters>};
const ConvAlgorithm direct_across_pixels = {"direct/pixels", direct_cost<Lanes::pixels>,
                                            direct_plan<Lanes::pixels>};

}  // namespace stridewise

#include "ops/conv/direct/float.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "kernels/map/map.h"
#include "ops/conv/tiling/driver.h"
#include "ops/gemm/multiply.h"

namespace stridewise {
namespace {

// A pointwise layer's filters, which take the gate in place of its input.
class GatedFilters final : public RightOperand {
 public:
  GatedFilters(const PackedOperand& filters, const float* gate, const DirectTiling& tiling, Isa isa,
               float* scratch)
      : filters_(filters), gate_(gate), lanes_(tiling.lane_count), isa_(isa), scratch_(scratch) {}

  Pass open(int64_t column, int64_t columns, int64_t step, int64_t steps) const override {
    const int64_t width = round_up(columns, lanes_);
    kernels::table<kernels::MapKernels>(isa_).scale_rows(
        static_cast<const float*>(locate(column, step)), gate_ + step, scratch_, steps, width,
        width);
    return {scratch_};
  }

  const void* locate(int64_t column, int64_t step) const override {
    return filters_.locate(column, step);
  }

  const float* bias(int64_t column) const override { return filters_.bias(column); }

 private:
  const PackedOperand& filters_;
  const float* gate_;
  int64_t lanes_;
  Isa isa_;
  float* scratch_;
};

// A task is a matrix product: its pixels' windows times its filters.
class DirectPlan final : public TiledPlan {
 public:
  DirectPlan(std::string_view name, const ConvProblem& problem, const ConvWeights& weights,
             const DirectTiling& tiling, int threads);

 private:
  class Output;

  const void* weights_of(const ConvTask& task) const override {
    return weights_->words(task.first_group, task.first_filter, 0);
  }

  void compute(const ConvTask& task, const ConvOperands& operands,
               const TaskScratch& scratch) const override;

  const float* gate_of(const ConvTask& task, const ConvOperands& operands) const {
    return operands.gate + (problem().batch > 1 ? task.block.start[0] * problem().channels : 0);
  }

  // One chunk of a task's input. Gathers only if it must.
  LeftOperand open_chunk(const ConvTask& task, const ConvOperands& operands, int64_t channel,
                         int64_t channels, std::byte* scratch) const;

  DirectTiling tiling_;
  bool rounds_in_place_;
  std::shared_ptr<const PackedWeights> weights_;
  FloatSkipping skipping_;
  WindowOffsets gathered_;
  std::optional<WindowOffsets> in_place_;

  Dims sum_strides_;
  int64_t panel_sums_;
  int64_t sums_spacing_;
  OffsetTable sum_lines_;
  OffsetTable output_lines_;
};

class DirectPlan::Output final : public ProductOutput {
 public:
  Output(const DirectPlan& plan, const ConvTask& task, const ConvOperands& operands,
         std::byte* scratch)
      : plan_(plan), patch_(plan.patch_of(task)), operands_(operands), scratch_(scratch) {}

  std::optional<Target> target(int64_t column, int64_t columns) const override {
    const auto place = plan_.output().target(operands_, panel(column, columns));
    if (!place) {
      return std::nullopt;
    }
    return Target{{place->floats(), plan_.output_lines_.data(), plan_.output().strides().back()},
                  place->epilogue};
  }

  void finish(int64_t column, int64_t columns, float* sums) const override {
    plan_.output().finish(sums, plan_.sum_strides_, operands_, panel(column, columns), scratch_);
  }

 private:
  OutputPatch panel(int64_t column, int64_t columns) const {
    return {patch_.block, patch_.first_filter + column, columns};
  }

  const DirectPlan& plan_;
  OutputPatch patch_;
  const ConvOperands& operands_;
  std::byte* scratch_;
};

DirectPlan::DirectPlan(std::string_view name, const ConvProblem& problem,
                       const ConvWeights& weights, const DirectTiling& tiling, int threads)
    : TiledPlan(name, problem,
                {tiling.schedule(problem, threads).tasks, tiling.lanes, tiling.input,
                 tiling.chunk_channels},
                threads),
      tiling_(tiling),
      rounds_in_place_(tiling.rounds_in_place(problem)),
      weights_(weights.packed<PackedWeights>(tiling.format)),
      gathered_(input().window_offsets(/*in_place=*/false, tiling.format.step_words)) {
  const Dims& extents = task_size().extents;
  if (tiling.reads_in_place(problem, extents) || rounds_in_place_) {
    in_place_ =
        input().window_offsets(/*in_place=*/true, rounds_in_place_ ? 1 : tiling.format.step_words);
  }

  const int64_t width = tiling.format.width;
  sum_strides_ = scratch_strides(extents, width, tiling.lanes);
  sum_lines_ = offset_table(extents, sum_strides_, line_rank(extents, tiling.lanes));
  output_lines_ = offset_table(extents, output().strides(), line_rank(extents, tiling.lanes));

  // After a single pass a panel is finished, and the next can reuse its room.
  panel_sums_ = round_up(element_count(extents) * width, floats_per_cache_line);
  sums_spacing_ = tiling.is_single_pass() ? 0 : panel_sums_;
  const int64_t spacing = gathered_.lines.size() > 1 ? gathered_.lines[1] * float_bytes : 0;
  const int64_t pixels = element_count(extents);
  if (tiling.may_skip(problem, pixels, task_size().filters) && weights.use() != WeightUse::single) {
    skipping_ =
        skipping_for(*weights_, tiling.skipped_block(pixels, task_size().filters), problem.machine);
  }
  reserve_scratch(
      tiling.gated == Gated::weights ? tiling.pass_depth * width * float_bytes
                                     : skipping_.scratch_bytes(),
      panel_sums_,
      tiling.is_single_pass() ? skipping_.most_panels() : divide_up(task_size().filters, width),
      tiling.kernel.tile_lines * spacing);
}

void DirectPlan::compute(const ConvTask& task, const ConvOperands& operands,
                         const TaskScratch& scratch) const {
  const PackedOperand filters(*weights_, task.first_group, task.first_filter);
  const Output results(*this, task, operands, scratch.store);
  const BlockProduct product = {.kernel = tiling_.kernel,
                                .columns = task.filters,
                                .panel_width = tiling_.format.width,
                                .depth = tiling_.depth,
                                .pass_depth = tiling_.pass_depth,
                                .run_words = tiling_.run_words,
                                .sums = {reinterpret_cast<float*>(scratch.sums), sum_lines_.data(),
                                         sum_strides_.back(), panel_sums_},
                                .sums_spacing = sums_spacing_,
                                .output = &results,
                                .next_weights = scratch.next_weights,
                                .skipping = skipping_,
                                .skipping_scratch = scratch.workspace};

  const auto multiply = [&](const RightOperand& weights) {
    for (int64_t channel = 0; channel < problem().channels; channel += tiling_.chunk_channels) {
      const int64_t end = std::min(channel + tiling_.chunk_channels, problem().channels);
      multiply_chunk(product, open_chunk(task, operands, channel, end - channel, scratch.input),
                     weights, tiling_.step_of(channel), tiling_.step_of(end));
    }
  };
  if (tiling_.gated == Gated::weights) {
    multiply(GatedFilters(filters, gate_of(task, operands), tiling_, problem().machine.isa,
                          reinterpret_cast<float*>(scratch.workspace)));
  } else {
    multiply(filters);
  }
}

LeftOperand DirectPlan::open_chunk(const ConvTask& task, const ConvOperands& operands,
                                   int64_t channel, int64_t channels, std::byte* scratch) const {
  const std::byte* const x = operands.x;
  const int64_t first = task.first_group * problem().channels + channel;
  const std::byte* const found = in_place_ && (rounds_in_place_ || is_float_aligned(x))
                                     ? input().find_in_place(x, task.block, first)
                                     : nullptr;
  const Dims& counts = task.block.count;
  const int64_t lines =
      element_count({counts.begin(), counts.begin() + line_rank(counts, tiling_.lanes)});
  const float* const gate =
      tiling_.gated == Gated::input ? gate_of(task, operands) + channel : nullptr;
  if (found == nullptr) {
    input().gather(x, task.block, first, channels, scratch);
  } else if (rounds_in_place_) {
    round_lines({found, in_place_->lines.data(), scratch, gathered_.lines.data(), lines, channels,
                 tiling_.step_of(channels), gate},
                problem().machine.isa);
  }

  if (gate != nullptr && !rounds_in_place_) {
    kernels::table<kernels::MapKernels>(problem().machine.isa)
        .scale_lines({reinterpret_cast<const float*>(found != nullptr ? found : scratch),
                      (found != nullptr ? *in_place_ : gathered_).lines.data(),
                      reinterpret_cast<float*>(scratch), gathered_.lines.data(), lines, channels,
                      gate});
  }

  const bool is_in_place = found != nullptr && !rounds_in_place_ && gate == nullptr;
  const WindowOffsets& offsets = is_in_place ? *in_place_ : gathered_;
  return {.data = is_in_place ? found : scratch,
          .line_offsets = offsets.lines.data(),
          .lines = lines,
          .line_pixels = counts.back(),
          .depth_offsets = offsets.depth.data(),
          .is_depth_contiguous = offsets.is_depth_contiguous};
}

template <Lanes Kind>
std::optional<double> direct_cost(const ConvProblem& problem, const ConvWeights& /*weights*/) {
  if (!problem.sums_in_float32() || (Kind == Lanes::pixels && !problem.allows_pixel_lanes())) {
    return std::nullopt;
  }
  return DirectTiling(problem, Kind).schedule(problem, 1).cycles;
}

template <Lanes Kind>
double least_direct_cycles(const ConvProblem& problem) {
  return problem.sums_in_float32() ? DirectTiling(problem, Kind).least_cycles(problem) : 0;
}

template <Lanes Kind>
std::unique_ptr<ConvPlan> direct_plan(const ConvProblem& problem, const ConvWeights& weights,
                                      int threads) {
  const ConvAlgorithm& self = Kind == Lanes::filters ? direct_across_filters : direct_across_pixels;
  return plan_direct(self.name, problem, weights, {problem, Kind}, threads);
}

}  // namespace

const ConvAlgorithm direct_across_filters = {"direct/filters", direct_cost<Lanes::filters>,
                                             direct_plan<Lanes::filters>, nullptr,
                                             least_direct_cycles<Lanes::filters>};
const ConvAlgorithm direct_across_pixels = {"direct/pixels", direct_cost<Lanes::pixels>,
                                            direct_plan<Lanes::pixels>, nullptr,
                                            least_direct_cycles<Lanes::pixels>};

std::unique_ptr<ConvPlan> plan_direct(std::string_view name, const ConvProblem& problem,
                                      const ConvWeights& weights, const DirectTiling& tiling,
                                      int threads) {
  return std::make_unique<DirectPlan>(name, problem, weights, tiling, threads);
}

}  // namespace stridewise

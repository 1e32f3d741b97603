#include "ops/conv/direct.h"

#include <algorithm>
#include <vector>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "kernels/copy.h"
#include "ops/conv/direct_schedule.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

constexpr int64_t float_bytes = sizeof(float);

class DirectPlan final : public ConvPlan {
 public:
  DirectPlan(const ConvProblem& problem, const ConvWeights& weights, Lanes lanes, int threads);

  int64_t scratch_bytes() const override { return threads_ * worker_floats() * float_bytes; }

  void run(const std::byte* x, std::byte* out, std::byte* scratch) const override {
    parallel_for(schedule_.tasks, threads_, [&](int64_t task, int worker) {
      run_task(task, x, out, reinterpret_cast<float*>(scratch) + worker * worker_floats());
    });
  }

 private:
  bool is_depthwise() const { return tiling_.lanes == Lanes::channels; }
  int line_rank() const { return problem_.axes.size() - (tiling_.lanes == Lanes::pixels ? 1 : 0); }
  int64_t part_filters() const { return schedule_.part_panels * tiling_.format.width; }
  int64_t worker_floats() const { return sums_floats_ + input_floats_; }

  void run_task(int64_t task, const std::byte* x, std::byte* out, float* scratch) const;
  void scatter(const float* sums, const Block& block, int64_t filters, std::byte* out) const;

  ConvProblem problem_;
  DirectTiling tiling_;
  DirectSchedule schedule_;
  InputGather gather_;
  std::shared_ptr<const PackedWeights> weights_;
  int threads_;

  // One panel's sums in scratch: `[pixel axes..., filter]`, with the lanes' axis contiguous.
  Dims sums_strides_;
  int64_t panel_floats_;
  std::vector<int64_t> sums_lines_;
  std::vector<int64_t> output_lines_;

  int64_t sums_floats_;
  int64_t input_floats_;
};

DirectPlan::DirectPlan(const ConvProblem& problem, const ConvWeights& weights, Lanes lanes,
                       int threads)
    : problem_(problem),
      tiling_(problem, lanes),
      schedule_(schedule_direct(problem, tiling_, threads)),
      gather_(problem, schedule_.grid.extents(),
              is_depthwise() ? part_filters() : tiling_.chunk_channels, lanes, tiling_.lane_count),
      weights_(weights.packed(tiling_.format)),
      threads_(static_cast<int>(std::min<int64_t>(threads, schedule_.tasks))) {
  const Dims& extents = schedule_.grid.extents();
  const int64_t pixels = element_count(extents);
  const int64_t width = tiling_.format.width;

  Dims output_strides;
  sums_strides_ = dense_strides(extents);
  for (int axis = 0; axis < extents.size(); ++axis) {
    sums_strides_[axis] *= lanes == Lanes::pixels ? 1 : width;
    output_strides.push_back(problem.axes[axis].output_stride);
  }
  sums_strides_.push_back(lanes == Lanes::pixels ? pixels : 1);
  sums_lines_ = offset_table(extents, sums_strides_, line_rank());
  output_lines_ = offset_table(extents, output_strides, line_rank());

  // After a single pass a panel is finished, and the next can reuse its room.
  constexpr int64_t line = cache_line_bytes / float_bytes;
  panel_floats_ = tiling_.is_single_pass ? 0 : pixels * width;
  sums_floats_ = round_up(std::max(schedule_.part_panels * panel_floats_, pixels * width), line);
  input_floats_ = round_up(gather_.scratch_floats(), line);
}

void DirectPlan::run_task(int64_t task, const std::byte* x, std::byte* out, float* scratch) const {
  // Neighbouring tasks go to one thread. They should share whichever is larger: weights or input.
  const int64_t blocks = schedule_.grid.size();
  const int64_t slices = schedule_.tasks / blocks;
  const bool shares_weights = tiling_.filters * problem_.taps() > problem_.pixels() ||
                              (!problem_.has_interleaved_input() && tiling_.format.groups > 1);
  const int64_t slice = shares_weights ? task / blocks : task % slices;
  const Block block = schedule_.grid[shares_weights ? task % blocks : task / slices];

  const int64_t group = slice / schedule_.parts;
  const int64_t first_filter = slice % schedule_.parts * part_filters();
  const int64_t end_filter = std::min(first_filter + part_filters(), tiling_.filters);
  const int64_t width = tiling_.format.width;

  kernels::ConvPanel panel{};
  panel.lines = 1;
  panel.line_pixels = block.count.back();
  for (int axis = 0; axis < block.start.size(); ++axis) {
    panel.lines *= axis < line_rank() ? block.count[axis] : 1;
    out += block.start[axis] * problem_.axes[axis].output_stride * float_bytes;
  }
  const bool stores_in_place =
      tiling_.stores_in_place && reinterpret_cast<uintptr_t>(out) % alignof(float) == 0;

  const int64_t taps = problem_.taps();
  for (int64_t channel = 0; channel < problem_.channels; channel += tiling_.chunk_channels) {
    const int64_t channels = std::min(tiling_.chunk_channels, problem_.channels - channel);
    const BlockInput input = is_depthwise()
                                 ? gather_.open(x, block, first_filter, end_filter - first_filter,
                                                scratch + sums_floats_)
                                 : gather_.open(x, block, group * problem_.channels + channel,
                                                channels, scratch + sums_floats_);
    panel.line_offsets = input.line_offsets;

    const int64_t first_step = channel * taps;
    const int64_t end_step = first_step + channels * taps;
    float* sums_data = scratch;
    for (int64_t filter = first_filter; filter < end_filter; filter += width) {
      const kernels::Sums sums = {sums_data, sums_lines_.data(), sums_strides_.back()};
      std::byte* destination =
          out + (group * tiling_.filters + filter) * problem_.output_channel_stride * float_bytes;
      const kernels::Sums output = {reinterpret_cast<float*>(destination), output_lines_.data(),
                                    problem_.output_channel_stride};

      panel.input = input.data + (is_depthwise() ? filter - first_filter : 0);
      panel.filters = std::min(width, end_filter - filter);
      panel.bias = weights_->bias(group, filter);
      for (int64_t step = first_step; step < end_step; step += tiling_.pass_depth) {
        panel.depth = std::min(tiling_.pass_depth, end_step - step);
        panel.depth_offsets = input.depth_offsets + (step - first_step);
        panel.weights = weights_->weights(group, filter, step);
        panel.next_weights =
            step + panel.depth < end_step ? weights_->weights(group, filter, step + panel.depth)
            : filter + width < end_filter
                ? weights_->weights(group, filter + width, first_step)
                : weights_->weights(group, first_filter, end_step % problem_.depth());
        panel.previous = step == 0 ? kernels::Sums{} : sums;
        panel.result = stores_in_place && step + panel.depth == problem_.depth() ? output : sums;
        tiling_.kernel.run(panel);
      }

      if (!stores_in_place && end_step == problem_.depth()) {
        scatter(sums_data, block, panel.filters, destination);
      }
      sums_data += panel_floats_;
    }
  }
}

void DirectPlan::scatter(const float* sums, const Block& block, int64_t filters,
                         std::byte* out) const {
  kernels::Box box;
  box.cell = float_bytes;
  box.rank = sums_strides_.size();

  const auto* source = reinterpret_cast<const std::byte*>(sums);
  for (int axis = 0; axis < box.rank; ++axis) {
    const bool is_filter = axis == box.rank - 1;
    const int64_t stride =
        is_filter ? problem_.output_channel_stride : problem_.axes[axis].output_stride;
    box.loops[axis] = {is_filter ? filters : block.count[axis], sums_strides_[axis] * float_bytes,
                       stride * float_bytes};
  }
  kernels::table<kernels::CopyKernels>(problem_.isa).copy(box, source, out);
}

template <Lanes Kind>
std::optional<double> cost(const ConvProblem& problem) {
  // Rounding a row up to whole vectors must not overflow its positions.
  const Axis& last = problem.axes.back().axis;
  if (Kind == Lanes::pixels && !narrow(last.padded_size() + Wide{last.stride} * 256)) {
    return std::nullopt;
  }
  if (Kind == Lanes::channels && (problem.channels > 1 || problem.filters > 1)) {
    return std::nullopt;
  }
  return schedule_direct(problem, DirectTiling(problem, Kind), 1).cycles;
}

template <Lanes Kind>
std::unique_ptr<ConvPlan> plan(const ConvProblem& problem, const ConvWeights& weights,
                               int threads) {
  return std::make_unique<DirectPlan>(problem, weights, Kind, threads);
}

}  // namespace

const ConvAlgorithm direct_across_filters = {"direct/filters", cost<Lanes::filters>,
                                             plan<Lanes::filters>};
const ConvAlgorithm direct_across_pixels = {"direct/pixels", cost<Lanes::pixels>,
                                            plan<Lanes::pixels>};
const ConvAlgorithm direct_across_channels = {"direct/channels", cost<Lanes::channels>,
                                              plan<Lanes::channels>};

}  // namespace stridewise

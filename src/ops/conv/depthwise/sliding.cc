#include "ops/conv/depthwise/sliding.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "ops/conv/depthwise/sliding_runs.h"
#include "ops/conv/tiling/driver.h"

namespace stridewise {
namespace {

using kernels::SlidingPanel;
using kernels::TapRun;

// What one task computes, from where, and to where.
struct Share {
  const Block& block;
  int64_t first_unit;
  int64_t filters;

  const SlidingRuns* runs = nullptr;
  const float* input = nullptr;  // Of channel 0 at the block's first output.
  OutputTarget target = {};
  const Dims* result_strides = nullptr;
};

int64_t most_part_channels(const ConvProblem& problem, const SlidingLayout& layout) {
  int64_t most = 0;
  for (int64_t first = 0; first < layout.units; first += layout.part_units) {
    const int64_t last = std::min(first + layout.part_units, layout.units) - 1;
    most =
        std::max(most, layout.first_channel(problem, last) - layout.first_channel(problem, first));
  }
  return most + layout.unit_channels;
}

// Vectors of pixels may round otherwise in a block that is gathered than in one that is read in
// place, so where that could differ the blocks stay as they are.
TaskGrid tasks_for(const SlidingLayout& layout, int threads) {
  const bool may_move = layout.lanes != Lanes::pixels || !layout.suits_reading_in_place;
  return layout.line_axis >= 0 && may_move ? layout.tasks.shared_among(threads) : layout.tasks;
}

class SlidingPlan final : public TiledPlan {
 public:
  SlidingPlan(std::string_view name, const ConvProblem& problem, const ConvWeights& weights,
              const SlidingLayout& layout, int threads);

 private:
  bool has_pixel_lanes() const { return layout_.lanes == Lanes::pixels; }

  void compute(const ConvTask& task, const ConvOperands& operands,
               const TaskScratch& scratch) const override;
  void open_input(Share& share, const std::byte* x, std::byte* scratch) const;
  bool could_overrun(const Block& block, int64_t first_channel, int64_t channels) const;
  void slide(const Share& share, TapRun* selected) const;
  void run_kernels(SlidingPanel panel, int64_t first_unit, const OutputTarget& target) const;

  SlidingLayout layout_;
  SlidingRuns gathered_runs_;
  std::optional<SlidingRuns> runs_in_place_;
  std::shared_ptr<const PackedWeights> weights_;

  std::vector<int32_t> lane_sources_;
  int64_t plain_units_ = 0;  // Those at the start whose lanes need no shuffle.
  int64_t weight_step_;
  int64_t gathered_channel_stride_ = input().strides().back();
  Dims sum_strides_;
};

SlidingPlan::SlidingPlan(std::string_view name, const ConvProblem& problem,
                         const ConvWeights& weights, const SlidingLayout& layout, int threads)
    : TiledPlan(name, problem,
                {tasks_for(layout, threads), layout.lanes, layout.input(),
                 most_part_channels(problem, layout)},
                threads),
      layout_(layout),
      gathered_runs_(problem, layout_, input()),
      weights_(weights.packed<PackedWeights>({1, layout_.unit_filters, layout_.unit_filters})),
      weight_step_(layout_.runs.spacing *
                   (layout.sliding_axis < layout.line_axis ? problem.axes.back().axis.kernel : 1)) {
  if (layout_.suits_reading_in_place && are_finite(weights)) {
    runs_in_place_.emplace(problem, layout_);
  }

  if (!has_pixel_lanes()) {
    const int64_t lane_count = layout_.unit_filters;
    plain_units_ = problem.channels == 1 && problem.filters == 1 ? problem.groups / lane_count : 0;
    lane_sources_.resize(layout_.units * lane_count);
    for (int64_t filter = plain_units_ * lane_count; filter < std::ssize(lane_sources_); ++filter) {
      const int64_t group = std::min(filter, layout_.filters - 1) / problem.filters;
      lane_sources_[filter] = static_cast<int32_t>(
          group * problem.channels - layout_.first_channel(problem, filter / lane_count));
    }
  }

  // The workspace holds the runs that a call selects.
  const auto& [extents, groups, filters] = task_size();
  sum_strides_ = scratch_strides(extents, filters, layout.lanes);
  reserve_scratch(gathered_runs_.size() * int64_t{sizeof(TapRun)},
                  element_count(extents) * filters);
}

void SlidingPlan::compute(const ConvTask& task, const ConvOperands& operands,
                          const TaskScratch& scratch) const {
  Share share = {.block = task.block,
                 .first_unit = task.first_filter / layout_.unit_filters,
                 .filters = task.filters};
  open_input(share, operands.x, scratch.input);
  deliver(patch_of(task), sum_strides_, operands, scratch,
          [&](const OutputTarget& target, const Dims& strides) {
            share.target = target;
            share.result_strides = &strides;
            slide(share, reinterpret_cast<TapRun*>(scratch.workspace));
          });
}

void SlidingPlan::open_input(Share& share, const std::byte* x, std::byte* scratch) const {
  const int64_t last_unit = share.first_unit + (share.filters - 1) / layout_.unit_filters;
  const int64_t first_channel = layout_.first_channel(problem(), share.first_unit);
  const int64_t channels =
      layout_.first_channel(problem(), last_unit) + layout_.unit_channels - first_channel;

  if (runs_in_place_ && !could_overrun(share.block, first_channel, channels)) {
    share.runs = &*runs_in_place_;
    share.input =
        reinterpret_cast<const float*>(x) + offset_of(share.block.start, share.runs->steps());
  } else {
    input().gather(x, share.block, first_channel, channels, scratch);
    share.runs = &gathered_runs_;
    share.input = reinterpret_cast<float*>(scratch) - first_channel * gathered_channel_stride_;
  }
}

// Vectors of pixels overhang their rows. That is harmless, except at the two ends of the tensor.
bool SlidingPlan::could_overrun(const Block& block, int64_t first_channel, int64_t channels) const {
  if (!has_pixel_lanes() || layout_.kernels.masks_loads) {
    return false;
  }

  // How far the block's rows stay from the tensor's lowest row and from its highest.
  int64_t below = 0;
  int64_t above = 0;
  const auto add_axis = [&](int64_t before, int64_t after, int64_t stride) {
    below += std::max<int64_t>(stride < 0 ? after : before, 0) * std::abs(stride);
    above += std::max<int64_t>(stride < 0 ? before : after, 0) * std::abs(stride);
  };
  add_axis(first_channel, problem().groups * problem().channels - first_channel - channels,
           problem().channel_strides.input);
  for (int number = 0; number < layout_.line_axis; ++number) {
    const auto& [axis, outputs, strides, is_causal] = problem().axes[number];
    const int64_t last =
        axis.position(block.start[number] + block.count[number] - 1, axis.kernel - 1);
    add_axis(axis.position(block.start[number], 0) - axis.padding.before,
             axis.size - 1 - (last - axis.padding.before), strides.input);
  }

  const Padding& padding = problem().axes.back().axis.padding;
  return below < padding.before || above < padding.after + 2 * layout_.kernels.lanes;
}

void SlidingPlan::slide(const Share& share, TapRun* selected) const {
  const Dims& count = share.block.count;
  const Dims& steps = share.runs->steps();
  const Dims& strides = *share.result_strides;
  const int sliding = layout_.sliding_axis;
  const int line = layout_.line_axis;
  const int64_t first_filter = share.first_unit * layout_.unit_filters;

  SlidingPanel panel = {};
  panel.input_step = steps[sliding] * layout_.tile_spacing;
  panel.unit_offsets = share.runs->unit_offsets() + share.first_unit;
  panel.weights = weights_->weights(0, first_filter, 0);
  panel.channels = problem().channels;
  panel.input_channel_stride = share.runs->channel_stride();
  panel.taps = problem().taps();
  panel.weight_step = weight_step_;
  panel.bias = weights_->bias(0, first_filter);
  panel.filters = share.filters;
  panel.result_step = strides[sliding] * layout_.tile_spacing;
  panel.result_filter_stride = strides.back();
  panel.input_line_stride = line >= 0 ? steps[line] : 0;
  panel.result_line_stride = line >= 0 ? strides[line] : 0;

  const int64_t sequence = divide_up(count[sliding], layout_.tile_spacing);
  const Interleaving tiles = {count[sliding], even_piece(sequence, layout_.kernels.most_outputs),
                              layout_.tile_spacing};
  const int64_t lines = line >= 0 ? count[line] : 1;
  Dims calls = count;
  calls[sliding] = tiles.pieces();
  if (line >= 0) {
    calls[line] = 1;
  }

  for_each_index(calls, [&](Dims index) {
    index[sliding] = tiles.first_of(index[sliding]);
    panel.outputs = tiles.members_from(index[sliding]);

    for (int64_t done = 0; done < lines; done += panel.lines) {
      if (line >= 0) {
        index[line] = done;
      }
      Dims first_output = share.block.start;
      for (int number = 0; number < index.size(); ++number) {
        first_output[number] += index[number];
      }
      panel.lines = lines - done;
      share.runs->select(first_output, panel, selected);

      panel.input = share.input + offset_of(index, steps);
      run_kernels(panel, share.first_unit, share.target.moved_by(offset_of(index, strides)));
    }
  });
}

void SlidingPlan::run_kernels(SlidingPanel panel, int64_t first_unit,
                              const OutputTarget& target) const {
  panel.result = target.floats();
  panel.epilogue = target.epilogue;
  if (has_pixel_lanes()) {
    layout_.kernels.across_pixels(panel);
    return;
  }

  const int64_t filters = panel.filters;
  const int64_t lane_count = layout_.unit_filters;
  const int64_t plain = std::clamp<int64_t>((plain_units_ - first_unit) * lane_count, 0, filters);
  panel.lane_sources = lane_sources_.data() + first_unit * lane_count;
  if (plain > 0) {
    panel.filters = plain;
    layout_.kernels.across_channels(panel);
  }

  if (plain < filters) {
    panel.filters = filters - plain;
    panel.unit_offsets += plain / lane_count;
    panel.lane_sources += plain;
    panel.weights += plain * panel.taps;
    panel.bias += plain;
    const OutputTarget rest = target.moved_by(plain * panel.result_filter_stride);
    panel.result = rest.floats();
    panel.epilogue = rest.epilogue;
    const bool has_small_groups = problem().channels == problem().filters &&
                                  4 % problem().channels == 0 && layout_.filters % lane_count == 0;
    (layout_.broadcasts ? layout_.kernels.within_groups
     : has_small_groups ? layout_.kernels.across_small_groups
                        : layout_.kernels.across_groups)(panel);
  }
}

template <Lanes Kind>
std::optional<double> sliding_cost(const ConvProblem& problem, const ConvWeights& /*weights*/) {
  if (!SlidingLayout::applies(problem, Kind)) {
    return std::nullopt;
  }
  return SlidingLayout(problem, Kind).cycles(problem);
}

template <Lanes Kind>
std::unique_ptr<ConvPlan> sliding_plan(const ConvProblem& problem, const ConvWeights& weights,
                                       int threads) {
  const ConvAlgorithm& self =
      Kind == Lanes::pixels ? sliding_across_pixels : sliding_across_channels;
  return std::make_unique<SlidingPlan>(self.name, problem, weights, SlidingLayout(problem, Kind),
                                       threads);
}

}  // namespace

const ConvAlgorithm sliding_across_channels = {"sliding/channels", sliding_cost<Lanes::channels>,
                                               sliding_plan<Lanes::channels>};
const ConvAlgorithm sliding_across_pixels = {"sliding/pixels", sliding_cost<Lanes::pixels>,
                                             sliding_plan<Lanes::pixels>};

}  // namespace stridewise

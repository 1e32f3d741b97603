#include "ops/conv/depthwise/sliding.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "ops/conv/depthwise/sliding_runs.h"
#include "ops/conv/tiling/store.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

using kernels::SlidingPanel;
using kernels::TapRun;

// What one task computes, from where, and to where.
struct Share {
  Block block;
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

class SlidingPlan final : public ConvPlan {
 public:
  SlidingPlan(const ConvProblem& problem, const ConvWeights& weights, Lanes lanes, int threads);

  std::string_view name() const override {
    return has_pixel_lanes() ? sliding_across_pixels.name : sliding_across_channels.name;
  }

  int64_t scratch_bytes() const override { return workers_.bytes(); }

  void run(const ConvOperands& operands, std::byte* scratch) const override {
    parallel_for(tasks_, threads_, [&](int64_t task, int worker) {
      compute(task, operands, workers_.share<float>(scratch, worker));
    });
  }

 private:
  bool has_pixel_lanes() const { return layout_.lanes == Lanes::pixels; }

  void compute(int64_t task, const ConvOperands& operands, float* scratch) const;
  void open_input(Share& share, const std::byte* x, float* scratch) const;
  bool could_overrun(const Block& block, int64_t first_channel, int64_t channels) const;
  void slide(const Share& share, TapRun* selected) const;
  void run_kernels(SlidingPanel panel, int64_t first_unit) const;

  ConvProblem problem_;
  SlidingLayout layout_;
  InputGather gather_;
  SlidingRuns gathered_runs_;
  std::optional<SlidingRuns> runs_in_place_;
  OutputStore store_;
  std::shared_ptr<const PackedWeights> weights_;

  std::vector<int32_t> lane_sources_;
  int64_t plain_units_ = 0;  // Those at the start whose lanes need no shuffle.
  int64_t weight_step_;

  int64_t parts_;
  int64_t tasks_;
  int threads_;

  // A worker's scratch holds the selected runs, the sums, what the store needs, and the input.
  Dims sum_strides_;
  int64_t sums_start_;
  int64_t store_start_;
  int64_t input_start_;
  WorkerScratch workers_;
};

SlidingPlan::SlidingPlan(const ConvProblem& problem, const ConvWeights& weights, Lanes lanes,
                         int threads)
    : problem_(problem),
      layout_(problem, lanes),
      gather_(problem, layout_.grid.extents(), most_part_channels(problem, layout_), lanes,
              layout_.kernels.lanes),
      gathered_runs_(problem, layout_, gather_),
      store_(problem, lanes),
      weights_(weights.packed<PackedWeights>({1, layout_.unit_filters, layout_.unit_filters})),
      weight_step_(layout_.runs.spacing *
                   (has_pixel_lanes() ? problem.axes.back().axis.kernel : 1)),
      parts_(divide_up(layout_.units, layout_.part_units)),
      tasks_(layout_.grid.size() * parts_),
      threads_(static_cast<int>(std::min<int64_t>(threads, tasks_))) {
  if (layout_.suits_reading_in_place && are_finite(weights)) {
    runs_in_place_.emplace(problem, layout_);
  }

  if (!has_pixel_lanes()) {
    const int64_t lane_count = layout_.unit_filters;
    for (int64_t filter = 0; filter < layout_.units * lane_count; ++filter) {
      const int64_t group = std::min(filter, layout_.filters - 1) / problem.filters;
      lane_sources_.push_back(static_cast<int32_t>(
          group * problem.channels - layout_.first_channel(problem, filter / lane_count)));
    }
    plain_units_ = problem.channels == 1 && problem.filters == 1 ? problem.groups / lane_count : 0;
  }

  const int64_t width = layout_.part_units * layout_.unit_filters;
  const int64_t sum_floats =
      round_up(element_count(layout_.grid.extents()) * width, floats_per_cache_line);
  sum_strides_ = scratch_strides(layout_.grid.extents(), width, lanes);
  sums_start_ = round_up(gathered_runs_.size() * int64_t{sizeof(TapRun)} / float_bytes,
                         floats_per_cache_line);
  store_start_ = sums_start_ + sum_floats;
  input_start_ = store_start_ + store_.scratch_floats(sum_floats);
  workers_ = {threads_, (input_start_ + gather_.scratch_floats()) * float_bytes};
}

void SlidingPlan::compute(int64_t task, const ConvOperands& operands, float* scratch) const {
  // Neighbouring tasks go to one thread, and should be neighbours in memory.
  const int64_t blocks = tasks_ / parts_;
  const int64_t first_unit =
      (has_pixel_lanes() ? task / blocks : task % parts_) * layout_.part_units;
  const int64_t first_filter = first_unit * layout_.unit_filters;
  Share share = {.block = layout_.grid[has_pixel_lanes() ? task % blocks : task / parts_],
                 .first_unit = first_unit,
                 .filters = std::min(layout_.part_units * layout_.unit_filters,
                                     layout_.filters - first_filter)};
  open_input(share, operands.x, scratch + input_start_);

  const OutputPatch patch = {share.block, first_filter, share.filters};
  const std::optional<OutputTarget> target = store_.target(operands, patch);
  share.target = target.value_or(OutputTarget{scratch + sums_start_});
  share.result_strides = target ? &store_.strides() : &sum_strides_;

  slide(share, reinterpret_cast<TapRun*>(scratch));
  if (!target) {
    store_.finish(share.target.data, sum_strides_, operands, patch, scratch + store_start_);
  }
}

void SlidingPlan::open_input(Share& share, const std::byte* x, float* scratch) const {
  const int64_t last_unit = share.first_unit + (share.filters - 1) / layout_.unit_filters;
  const int64_t first_channel = layout_.first_channel(problem_, share.first_unit);
  const int64_t channels =
      layout_.first_channel(problem_, last_unit) + layout_.unit_channels - first_channel;

  if (runs_in_place_ && !could_overrun(share.block, first_channel, channels)) {
    share.runs = &*runs_in_place_;
    share.input =
        reinterpret_cast<const float*>(x) + offset_of(share.block.start, share.runs->steps());
  } else {
    gather_.gather(x, share.block, first_channel, channels, scratch);
    share.runs = &gathered_runs_;
    share.input = scratch - first_channel * gather_.channel_stride();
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
  add_axis(first_channel, problem_.groups * problem_.channels - first_channel - channels,
           problem_.channel_strides.input);
  for (int number = 0; number < layout_.line_axis; ++number) {
    const auto& [axis, outputs, strides, is_causal] = problem_.axes[number];
    const int64_t last =
        axis.position(block.start[number] + block.count[number] - 1, axis.kernel - 1);
    add_axis(axis.position(block.start[number], 0) - axis.padding.before,
             axis.size - 1 - (last - axis.padding.before), strides.input);
  }

  const Padding& padding = problem_.axes.back().axis.padding;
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
  panel.depth = problem_.channels * problem_.taps();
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

      const int64_t offset = offset_of(index, strides);
      panel.input = share.input + offset_of(index, steps);
      panel.result = share.target.data + offset;
      panel.epilogue = share.target.epilogue.moved_by(offset);
      run_kernels(panel, share.first_unit);
    }
  });
}

void SlidingPlan::run_kernels(SlidingPanel panel, int64_t first_unit) const {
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
    panel.weights += plain * panel.depth;
    panel.bias += plain;
    panel.result += plain * panel.result_filter_stride;
    panel.epilogue = panel.epilogue.moved_by(plain * panel.result_filter_stride);
    layout_.kernels.across_groups(panel);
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
  return std::make_unique<SlidingPlan>(problem, weights, Kind, threads);
}

}  // namespace

const ConvAlgorithm sliding_across_channels = {"sliding/channels", sliding_cost<Lanes::channels>,
                                               sliding_plan<Lanes::channels>};
const ConvAlgorithm sliding_across_pixels = {"sliding/pixels", sliding_cost<Lanes::pixels>,
                                             sliding_plan<Lanes::pixels>};

}  // namespace stridewise

#include "ops/conv/direct/float64.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/shape.h"
#include "ops/conv/tiling/driver.h"
#include "ops/gemm/double_panels.h"
#include "ops/gemm/stacked_rows.h"

namespace stridewise {
namespace {

struct DoubleFilters : DoublePanels {
  DoubleFilters(const ConvWeights& source, const Format& format)
      : DoublePanels(source.w().read(), source.bias(), format) {}
};

// What follows from the choice of lanes.
struct DoubleTiling {
  DoubleTiling(const ConvProblem& problem, Lanes kind);

  Schedule schedule(const ConvProblem& problem, int threads) const;
  double kernel_cycles(const ConvProblem& problem, const TaskSize& size) const;

  const kernels::DoubleKernels& table;
  Lanes lanes;
  InputFormat input = {.dtype = DType::float64};
  DoublePanels::Format panels = {};
  TaskRules rules;
};

DoubleTiling::DoubleTiling(const ConvProblem& problem, Lanes kind)
    : table(kernels::table<kernels::DoubleKernels>(problem.machine.isa)), lanes(kind) {
  switch (lanes) {
    case Lanes::filters:
      input.is_planar = !problem.has_interleaved_input();
      panels = {problem.groups, double_panel_width(problem.filters, problem.machine.isa)};
      rules.granule = {row_granules(problem), 1, panels.width};
      break;
    case Lanes::pixels:
      input.is_planar = true;
      input.row_granule = table.lanes;
      input.pixel_step = 1;
      panels = {problem.groups, even_piece(problem.filters, table.max_pixel_columns)};
      rules.granule = {row_granules(problem, table.lanes), 1, panels.width};

      // The tables have an entry only for each row.
      rules.most_pixels = problem.machine.resident_bytes() / double_bytes;
      break;
    case Lanes::channels:
      // The groups are the columns of one panel.
      input.channel_granule = table.lanes;
      panels = {1, round_up(problem.groups, table.lanes)};
      rules.granule = {row_granules(problem), table.lanes, 1};
      break;
  }
}

double DoubleTiling::kernel_cycles(const ConvProblem& problem, const TaskSize& size) const {
  const Rates& rates = problem.machine.rates;
  const int64_t pixels = element_count(size.extents);
  const auto depth = static_cast<double>(problem.channels * problem.taps());
  if (lanes == Lanes::channels) {
    return static_cast<double>(pixels * divide_up(size.groups, table.lanes)) *
           (depth * rates.narrow_multiply_add + rates.vector_store);
  }

  const auto calls = static_cast<double>(size.groups * divide_up(size.filters, panels.width));
  if (lanes == Lanes::filters) {
    return calls * (rates.kernel_call + static_cast<double>(pixels) * (depth + 4) *
                                            double_step_cycles(panels.width, problem.machine));
  }

  // A panel's filters share each load. A row of few vectors leaves the FMA units waiting.
  const auto width = static_cast<double>(panels.width);
  const int64_t rows = pixels / size.extents.back();
  const int64_t row_vectors = size.extents.back() / table.lanes;
  const double vector_step = (width - 1) * rates.multiply_add + rates.unaligned_load;
  const double row_step =
      std::max(static_cast<double>(row_vectors) * vector_step, 8 * rates.multiply_add);
  return calls * (rates.kernel_call + static_cast<double>(rows) * (depth + 2) * row_step);
}

Schedule DoubleTiling::schedule(const ConvProblem& problem, int threads) const {
  const auto estimate = [&](const TaskSize& size) {
    const double weight_bytes = static_cast<double>(size.groups * size.filters * double_bytes) *
                                static_cast<double>(problem.channels * problem.taps());
    return InputGather::cost(problem, input, size.extents, size.groups * problem.channels) +
           OutputStore::cost(problem, lanes, size) +
           TaskCost{kernel_cycles(problem, size) +
                    weight_bytes * problem.machine.rates.fetched_byte};
  };
  return quickest_tasks(TaskSpace::of(problem), rules, {problem.machine.resident_bytes()}, threads,
                        estimate);
}

class Float64Plan final : public TiledPlan {
 public:
  Float64Plan(std::string_view name, const ConvProblem& problem, const ConvWeights& weights,
              const DoubleTiling& tiling, const TaskGrid& tasks, int threads);

 private:
  void compute(const ConvTask& task, const ConvOperands& operands,
               const TaskScratch& scratch) const override;

  void multiply_groups(const ConvTask& task, const kernels::DoublePanel& whole) const;
  void multiply_in_passes(kernels::DoublePanel panel) const;
  void multiply_rows(const Block& block, kernels::DoublePanel panel) const;

  DoubleTiling tiling_;
  std::shared_ptr<const DoublePanels> weights_;
  Dims sum_strides_;
  OffsetTable line_offsets_;
  std::vector<int64_t> depth_offsets_;
  OffsetTable sum_offsets_;
  StackedRows stack_;
};

Float64Plan::Float64Plan(std::string_view name, const ConvProblem& problem,
                         const ConvWeights& weights, const DoubleTiling& tiling,
                         const TaskGrid& tasks, int threads)
    : TiledPlan(name, problem,
                {tasks, tiling.lanes, tiling.input, tasks.size().groups * problem.channels},
                threads),
      tiling_(tiling),
      weights_(weights.packed<DoubleFilters>(tiling.panels)) {
  const Dims& extents = task_size().extents;
  const int64_t filters = task_size().groups * task_size().filters;
  const bool is_direct = OutputStore::is_direct(problem, tiling.lanes);
  sum_strides_ = is_direct ? output().strides() : scratch_strides(extents, filters, tiling.lanes);

  const int rank = line_rank(extents, tiling.lanes);
  line_offsets_ = offset_table(extents, input().strides(), rank);
  sum_offsets_ = offset_table(extents, sum_strides_, rank);

  const std::vector<int64_t> taps = input().tap_offsets();
  const OffsetTable channels = even_offsets(problem.channels, input().strides().back());
  depth_offsets_.assign(channels.begin(), channels.end());
  refine(depth_offsets_, std::ssize(taps), [&](int64_t tap) { return taps[tap]; });
  if (tiling.lanes == Lanes::pixels && tiling.panels.width == 1 && rank > 0 &&
      extents[rank - 1] > 1) {
    stack_ = {depth_offsets_, input().strides()[rank - 1]};
  }

  reserve_scratch(0, is_direct ? 0 : element_count(extents) * filters);
}

void Float64Plan::compute(const ConvTask& task, const ConvOperands& operands,
                          const TaskScratch& scratch) const {
  const int64_t channels = problem().channels;
  input().gather(operands.x, task.block, task.first_group * channels, task.groups * channels,
                 scratch.input);

  const int64_t pixels = tiling_.lanes == Lanes::pixels ? task.block.count.back() : 1;
  const auto write = [&](const OutputTarget& target, const Dims& strides) {
    const kernels::DoublePanel whole = {.input = reinterpret_cast<const double*>(scratch.input),
                                        .line_offsets = line_offsets_.data(),
                                        .lines = element_count(task.block.count) / pixels,
                                        .depth_offsets = depth_offsets_.data(),
                                        .depth = std::ssize(depth_offsets_),
                                        .weights = weights_->weights(0, 0) + task.first_group,
                                        .weight_step = tiling_.panels.width,
                                        .columns = task.groups,
                                        .bias = weights_->bias(0, 0) + task.first_group,
                                        .sums = reinterpret_cast<double*>(target.data),
                                        .sum_offsets = sum_offsets_.data(),
                                        .pixels = pixels,
                                        .column_step = strides.back()};
    tiling_.lanes == Lanes::channels ? tiling_.table.across_channels(whole)
                                     : multiply_groups(task, whole);
  };
  deliver(patch_of(task), sum_strides_, operands, scratch, write);
}

void Float64Plan::multiply_groups(const ConvTask& task, const kernels::DoublePanel& whole) const {
  const int64_t group_inputs = problem().channels * input().strides().back();
  kernels::DoublePanel panel = whole;
  for (int64_t group = 0; group < task.groups; ++group) {
    panel.input = whole.input + group * group_inputs;
    for (int64_t filter = 0; filter < task.filters; filter += tiling_.panels.width) {
      panel.weights = weights_->weights(task.first_group + group, task.first_filter + filter);
      panel.bias = weights_->bias(task.first_group + group, task.first_filter + filter);
      panel.columns = std::min(tiling_.panels.width, task.filters - filter);
      panel.sums = whole.sums + (group * task.filters + filter) * whole.column_step;
      tiling_.lanes == Lanes::pixels ? multiply_rows(task.block, panel) : multiply_in_passes(panel);
    }
  }
}

void Float64Plan::multiply_rows(const Block& block, kernels::DoublePanel panel) const {
  if (!stack_.saves_loads()) {
    tiling_.table.across_pixels(panel);
    return;
  }

  // Only the rows of one plane are evenly spaced.
  const int64_t rows = block.count[block.count.size() - 2];
  panel.stacked = stack_.depth();
  for (int64_t left = std::exchange(panel.lines, rows); left > 0; left -= rows) {
    tiling_.table.across_pixels(panel);
    panel.line_offsets += rows;
    panel.sum_offsets += rows;
  }
}

void Float64Plan::multiply_in_passes(kernels::DoublePanel panel) const {
  const int64_t pass = double_pass_depth(panel.depth, panel.weight_step, problem().machine);
  for (int64_t left = panel.depth; left > 0; left -= pass) {
    panel.depth = std::min(pass, left);
    tiling_.table.across_columns(panel);
    panel.depth_offsets += panel.depth;
    panel.weights += panel.depth * panel.weight_step;
    panel.bias = nullptr;
  }
}

template <Lanes Kind>
constexpr std::string_view float64_name = Kind == Lanes::filters  ? "float64/filters"
                                          : Kind == Lanes::pixels ? "float64/pixels"
                                                                  : "float64/channels";

template <Lanes Kind>
std::optional<double> float64_cost(const ConvProblem& problem, const ConvWeights& /*weights*/) {
  const bool is_depthwise = problem.channels == 1 && problem.filters == 1 && problem.groups > 1;
  if (problem.input_dtype != DType::float64 || problem.shuffle.factor > 1 ||
      (Kind == Lanes::pixels && !problem.allows_pixel_lanes()) ||
      (Kind == Lanes::channels && !is_depthwise)) {
    return std::nullopt;
  }
  return DoubleTiling(problem, Kind).schedule(problem, 1).cycles;
}

template <Lanes Kind>
std::unique_ptr<ConvPlan> float64_plan(const ConvProblem& problem, const ConvWeights& weights,
                                       int threads) {
  const DoubleTiling tiling(problem, Kind);
  return std::make_unique<Float64Plan>(float64_name<Kind>, problem, weights, tiling,
                                       tiling.schedule(problem, threads).tasks, threads);
}

template <Lanes Kind>
constexpr ConvAlgorithm float64_algorithm = {float64_name<Kind>, float64_cost<Kind>,
                                             float64_plan<Kind>};

}  // namespace

const ConvAlgorithm float64_across_filters = float64_algorithm<Lanes::filters>;
const ConvAlgorithm float64_across_pixels = float64_algorithm<Lanes::pixels>;
const ConvAlgorithm float64_across_channels = float64_algorithm<Lanes::channels>;

}  // namespace stridewise

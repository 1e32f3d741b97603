#include "ops/conv/depthwise/stencil.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "kernels/depthwise/stencil.h"
#include "ops/conv/depthwise/stencil_images.h"
#include "ops/conv/tiling/schedule.h"
#include "ops/conv/tiling/store.h"
#include "ops/conv/tiling/zero_padding.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

using kernels::StencilAxis;
using kernels::StencilKernels;

// A task's outputs at most: enough to repay handing it out, and few enough that threads finish
// together.
constexpr int64_t stencil_task_outputs = 12 << 10;

// The last results of a streamed task leave with no products to hide behind, so it is longer.
constexpr int64_t streamed_task_outputs = 48 << 10;

// Across channels the kernel takes several rows abreast, which is much quicker than one.
constexpr int64_t fewest_channel_rows = 6;

// A roll down a plane starts with rows that the band above has read too.
constexpr int64_t fewest_plane_rows = 16;

bool has_fit_output(const ConvProblem& problem, Lanes lanes) {
  return problem.output_dtype() == DType::float32 ||
         (problem.rounds_output() && lanes == Lanes::channels && !problem.epilogue.has_curve());
}

bool applies(const ConvProblem& problem, Lanes lanes) {
  if (problem.input_dtype != DType::float32 || !has_fit_output(problem, lanes) ||
      problem.has_residual() || !StencilImages::suit(problem, StencilAxis::taps)) {
    return false;
  }

  const int64_t lane_count = kernels::table<StencilKernels>(problem.machine.isa).lanes;
  const auto are_adjacent = [](const OperandStrides& strides) {
    return strides.input == 1 && strides.output == 1;
  };
  return lanes == Lanes::pixels
             ? are_adjacent(problem.axes.back().strides) && problem.axes.back().outputs > lane_count
             : are_adjacent(problem.channel_strides) && problem.groups >= lane_count;
}

double output_bytes(const ConvProblem& problem) {
  return static_cast<double>(problem.pixels() * problem.groups) * float_bytes;
}

// Of the input and the output together, roughly.
double tensor_bytes(const ConvProblem& problem) {
  const StencilImages images(problem);
  const int64_t inputs_per_output = images.rows.axis.stride * images.columns.axis.stride;
  return output_bytes(problem) * static_cast<double>(inputs_per_output + 1);
}

// An output that no cache will hold need not pass through one, if its images have no gaps.
bool suits_streaming(const ConvProblem& problem, Lanes lanes) {
  const auto [batch, rows, columns] = StencilImages(problem);
  const int64_t pixel_floats = lanes == Lanes::pixels ? 1 : problem.groups;
  const int64_t row_floats = columns.outputs * pixel_floats;
  const bool is_dense =
      columns.strides.output == pixel_floats && rows.strides.output == row_floats &&
      (lanes == Lanes::channels || problem.channel_strides.output == rows.outputs * row_floats);
  return is_dense && !problem.rounds_output() &&
         output_bytes(problem) > static_cast<double>(problem.machine.caches.shared) &&
         kernels::table<StencilKernels>(problem.machine.isa).can_stream;
}

// A task is a band of whole rows, in some of one image's channels.
TaskGrid stencil_tasks(const ConvProblem& problem, Lanes lanes, int threads) {
  const bool streams = suits_streaming(problem, lanes);
  const int64_t most_outputs = streams ? streamed_task_outputs : stencil_task_outputs;
  const StencilImages images(problem);
  const int64_t row = images.columns.outputs;
  const int64_t plane = images.rows.outputs * row;

  TaskRules rules = {.granule = {row_granules(problem, row), 1, 1}};
  if (lanes == Lanes::pixels) {
    rules.most_pixels = std::min(plane, std::max(most_outputs, fewest_plane_rows * row));

    // Only whole planes lie end to end.
    rules.joins_groups = !streams || rules.most_pixels == plane;
  } else {
    rules.granule.groups = problem.groups;
    const int64_t fewest_rows =
        streams ? 1 : std::min(fewest_channel_rows, divide_up(images.rows.outputs, threads));
    rules.most_pixels = std::clamp(most_outputs / problem.groups, fewest_rows * row, plane);
  }

  TaskSpace space = TaskSpace::of(problem);
  space.blocks_first = true;
  const TaskGrid tasks = largest_tasks(space, rules, [&](const TaskSize& size) {
    return size.groups == rules.granule.groups ||
           element_count(size.extents) * size.groups <= most_outputs;
  });
  return lanes == Lanes::channels ? tasks.shared_among(threads) : tasks;
}

// Its kernels read and write the tensors where they lie, so it needs neither staging step.
class StencilPlan final : public ConvPlan {
 public:
  StencilPlan(const ConvProblem& problem, const ConvWeights& weights, Lanes lanes, int threads);

  std::string_view name() const override {
    return lanes_ == Lanes::pixels ? stencil_across_pixels.name : stencil_across_channels.name;
  }

  int64_t scratch_bytes() const override { return staged_.bytes(); }

  void run(const ConvOperands& operands, std::byte* scratch) const override {
    tasks_.run(threads_, [&](const ConvTask& task, int worker) {
      compute(task, operands, staged_.share<float>(scratch, worker));
      announce({task.block, task.first_group, task.groups}, problem_, operands);
    });
  }

 private:
  void compute(const ConvTask& task, const ConvOperands& operands, float* scratch) const;

  ConvProblem problem_;
  StencilImages images_;
  Lanes lanes_;
  std::shared_ptr<const PackedWeights> weights_;
  int threads_;
  bool prefetches_;
  TaskGrid tasks_;

  // If not empty, a task's outputs wait in scratch and are then streamed to their place.
  WorkerScratch staged_;
};

StencilPlan::StencilPlan(const ConvProblem& problem, const ConvWeights& weights, Lanes lanes,
                         int threads)
    : problem_(problem),
      images_(problem),
      lanes_(lanes),
      weights_(weights.packed<PackedWeights>({.width = problem.groups})),
      threads_(threads),
      prefetches_(tensor_bytes(problem) > static_cast<double>(problem.machine.caches.shared)),
      tasks_(stencil_tasks(problem, lanes, threads)) {
  const int64_t task_floats = element_count(tasks_.size().extents) * tasks_.size().groups;
  if (suits_streaming(problem, lanes) &&
      task_floats <= problem.machine.caches.second / 2 / float_bytes) {
    staged_ = {threads_, task_floats * float_bytes};
  }
}

void StencilPlan::compute(const ConvTask& task, const ConvOperands& operands,
                          float* scratch) const {
  const OperandStrides& channel_strides = problem_.channel_strides;
  const int64_t channel = task.first_group;

  const int64_t start = images_.first_output(task.block) + channel * channel_strides.output;
  auto* const result =
      reinterpret_cast<float*>(operands.out + start * element_bytes(problem_.output_dtype()));
  const bool streams = staged_.bytes() > 0 && is_float_aligned(operands.out);

  const auto& table = kernels::table<StencilKernels>(problem_.machine.isa);
  (lanes_ == Lanes::pixels ? table.across_pixels : table.across_channels)(
      {.rows = images_.rows_of(task.block),
       .columns = images_.all_columns(),
       .channels = task.groups,
       .input_channel_step = channel_strides.input,
       .result_channel_step = channel_strides.output,
       .input = reinterpret_cast<const float*>(operands.x) + images_.image_start(task.block) +
                channel * channel_strides.input,
       .result = streams ? scratch : result,
       .weights = weights_->weights(0, 0, 0) + channel,
       .tap_step = problem_.groups,
       .bias = weights_->bias(0, channel),
       .activation = problem_.epilogue.activation,
       .rounds = problem_.rounds_output(),
       .prefetches = prefetches_,
       .destination = streams ? result : nullptr});
}

template <Lanes Kind>
std::optional<double> stencil_cost(const ConvProblem& problem, const ConvWeights& /*weights*/) {
  if (!applies(problem, Kind)) {
    return std::nullopt;
  }

  const int64_t lane_count = kernels::table<StencilKernels>(problem.machine.isa).lanes;
  const PixelAxis& columns = problem.axes.back();
  const int64_t row_vectors = Kind == Lanes::pixels
                                  ? divide_up(columns.outputs, lane_count) * problem.groups
                                  : divide_up(problem.groups, lane_count) * columns.outputs;
  const int64_t rows = problem.pixels() / columns.outputs;

  // A stride costs a shuffle or a further load in each row of the window.
  const Rates& rates = problem.machine.rates;
  const double per_vector =
      static_cast<double>(problem.taps()) * rates.multiply_add +
      (columns.axis.stride == 1 ? 0 : StencilAxis::taps * rates.vector_operation);
  return static_cast<double>(rows) * static_cast<double>(row_vectors) * per_vector;
}

template <Lanes Kind>
std::unique_ptr<ConvPlan> stencil_plan(const ConvProblem& problem, const ConvWeights& weights,
                                       int threads) {
  return std::make_unique<StencilPlan>(problem, weights, Kind, threads);
}

}  // namespace

const ConvAlgorithm stencil_across_channels = {"stencil/channels", stencil_cost<Lanes::channels>,
                                               stencil_plan<Lanes::channels>, nonfinite_weights};
const ConvAlgorithm stencil_across_pixels = {"stencil/pixels", stencil_cost<Lanes::pixels>,
                                             stencil_plan<Lanes::pixels>, nonfinite_weights};

}  // namespace stridewise

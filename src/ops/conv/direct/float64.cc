#include "ops/conv/direct/float64.h"

#include <cstring>
#include <vector>

#include "core/shape.h"
#include "kernels/map/activation.h"
#include "ops/conv/tiling/driver.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

constexpr int64_t double_bytes = sizeof(double);

double load(const std::byte* tensor, int64_t offset) {
  double value = 0;
  std::memcpy(&value, tensor + offset * double_bytes, sizeof(value));
  return value;
}

constexpr InputFormat float64_input = {.dtype = DType::float64};

// Each addition waits for the one before, where a tile keeps eight in flight.
Schedule float64_schedule(const ConvProblem& problem, int threads) {
  const auto estimate = [&](const TaskSize& size) {
    const double products = static_cast<double>(element_count(size.extents) * size.filters) *
                            static_cast<double>(problem.channels * problem.taps());
    return InputGather::cost(problem, float64_input, size.extents, problem.channels) +
           TaskCost{8 * problem.machine.rates.multiply_add * products};
  };
  return quickest_tasks(TaskSpace::of(problem),
                        {.granule = {row_granules(problem), 1, 1}, .joins_groups = false},
                        {problem.machine.resident_bytes()}, threads, estimate);
}

// One sum at a time. The shared epilogue works in float32, so each is finished here.
class Float64Plan final : public TiledPlan {
 public:
  Float64Plan(const ConvProblem& problem, const ConvWeights& weights, int threads)
      : TiledPlan(plain_float64.name, problem,
                  {float64_schedule(problem, threads).tasks, Lanes::filters, float64_input,
                   problem.channels},
                  threads),
        bias_(weights.bias()),
        w_(copy(weights.w().read())),
        taps_(input().tap_offsets()) {
    reserve_scratch(0, 0);
  }

 private:
  void compute(const ConvTask& task, const ConvOperands& operands,
               const TaskScratch& scratch) const override;
  double sum_of(const double* window, int64_t filter) const;

  std::optional<View> bias_;
  Tensor w_;
  std::vector<int64_t> taps_;
};

double Float64Plan::sum_of(const double* window, int64_t filter) const {
  const int64_t channels = problem().channels;
  const double* weight =
      static_cast<const double*>(w_.data()) + filter * channels * std::ssize(taps_);
  double sum = bias_ ? bias_->at(filter).as<double>() : 0;
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (const int64_t tap : taps_) {
      sum += window[tap + channel] * *weight++;
    }
  }
  return sum;
}

void Float64Plan::compute(const ConvTask& task, const ConvOperands& operands,
                          const TaskScratch& scratch) const {
  input().gather(operands.x, task.block, task.first_group * problem().channels, problem().channels,
                 scratch.input);
  const auto* const gathered = reinterpret_cast<const double*>(scratch.input);
  const Dims window_strides = input().strides();
  const auto activate = kernels::table<kernels::ActivationKernels>(problem().machine.isa).evaluate;
  const OperandStrides& filter_strides = problem().channel_strides;
  const int64_t first_filter = patch_of(task).first_filter;

  for_each_index(task.block.count, [&](const Dims& pixel) {
    OperandStrides offsets;
    for (int axis = 0; axis < pixel.size(); ++axis) {
      const int64_t output = task.block.start[axis] + pixel[axis];
      offsets.output += output * problem().axes[axis].strides.output;
      offsets.residual += output * problem().axes[axis].strides.residual;
    }

    for (int64_t filter = first_filter; filter < first_filter + task.filters; ++filter) {
      double sum = sum_of(gathered + offset_of(pixel, window_strides), filter);
      if (problem().has_residual()) {
        sum += load(operands.residual, offsets.residual + filter * filter_strides.residual);
      }
      const double result = activate(problem().epilogue.activation, sum);
      std::memcpy(operands.out + (offsets.output + filter * filter_strides.output) * double_bytes,
                  &result, sizeof(result));
    }
  });
}

std::optional<double> float64_cost(const ConvProblem& problem, const ConvWeights& /*weights*/) {
  if (problem.input_dtype != DType::float64 || problem.epilogue.activates_first) {
    return std::nullopt;
  }
  return float64_schedule(problem, 1).cycles;
}

std::unique_ptr<ConvPlan> float64_plan(const ConvProblem& problem, const ConvWeights& weights,
                                       int threads) {
  return std::make_unique<Float64Plan>(problem, weights, threads);
}

}  // namespace

const ConvAlgorithm plain_float64 = {"plain/float64", float64_cost, float64_plan};

}  // namespace stridewise

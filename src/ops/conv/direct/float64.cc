#include "ops/conv/direct/float64.h"

#include <cstring>

#include "core/shape.h"
#include "kernels/map/activation.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

constexpr int64_t double_bytes = sizeof(double);

double load(const std::byte* tensor, int64_t offset) {
  double value = 0;
  std::memcpy(&value, tensor + offset * double_bytes, sizeof(value));
  return value;
}

// Copies each pixel's window into scratch, where every filter takes a dot product with it.
class PlainPlan final : public ConvPlan {
 public:
  PlainPlan(const ConvProblem& problem, const ConvWeights& weights, int threads)
      : problem_(problem),
        bias_(weights.bias()),
        w_(copy(weights.w())),
        depth_(problem.channels * problem.taps()),
        windows_(threads, byte_count(depth_, DType::float64)),
        threads_(threads) {}

  std::string_view name() const override { return plain_float64.name; }
  int64_t scratch_bytes() const override { return windows_.bytes(); }

  void run(const ConvOperands& operands, std::byte* scratch) const override {
    parallel_for(problem_.pixels(), threads_, [&](int64_t pixel, int worker) {
      compute(pixel, operands, windows_.share<double>(scratch, worker));
    });
  }

 private:
  void gather(const Dims& output, const std::byte* x, int64_t group, double* window) const;
  void compute(int64_t pixel, const ConvOperands& operands, double* window) const;

  ConvProblem problem_;
  std::optional<View> bias_;
  Tensor w_;
  int64_t depth_;
  WorkerScratch windows_;
  int threads_;
};

void PlainPlan::gather(const Dims& output, const std::byte* x, int64_t group,
                       double* window) const {
  Dims kernel;
  for (const PixelAxis& pixel_axis : problem_.axes) {
    kernel.push_back(pixel_axis.axis.kernel);
  }

  const int64_t taps = problem_.taps();
  const auto fill = problem_.fill.as<double>();
  for_each_index(kernel, [&](const Dims& tap) {
    bool is_data = true;
    int64_t offset = group * problem_.channels * problem_.channel_strides.input;
    for (int number = 0; number < tap.size(); ++number) {
      const PixelAxis& along = problem_.axes[number];
      const std::optional<int64_t> index =
          along.axis.index(along.axis.position(output[number], tap[number]));
      is_data = is_data && index;
      offset += index.value_or(0) * along.strides.input;
    }
    for (int64_t channel = 0; channel < problem_.channels; ++channel) {
      window[channel * taps] =
          is_data ? load(x, offset + channel * problem_.channel_strides.input) : fill;
    }
    ++window;
  });
}

void PlainPlan::compute(int64_t pixel, const ConvOperands& operands, double* window) const {
  Dims output = Dims::repeated(problem_.axes.size(), 0);
  OperandStrides offsets;
  for (int number = output.size() - 1; number >= 0; --number) {
    const PixelAxis& along = problem_.axes[number];
    output[number] = pixel % along.outputs;
    pixel /= along.outputs;
    offsets.output += output[number] * along.strides.output;
    offsets.residual += output[number] * along.strides.residual;
  }

  const auto activate = kernels::table<kernels::ActivationKernels>(problem_.machine.isa).evaluate;
  const auto* weights = static_cast<const double*>(w_.data());
  for (int64_t filter = 0; filter < problem_.groups * problem_.filters; ++filter) {
    if (filter % problem_.filters == 0) {
      gather(output, operands.x, filter / problem_.filters, window);
    }

    double sum = bias_ ? bias_->at(filter).as<double>() : 0;
    for (int64_t step = 0; step < depth_; ++step) {
      sum += window[step] * weights[filter * depth_ + step];
    }
    if (problem_.has_residual()) {
      sum += load(operands.residual, offsets.residual + filter * problem_.channel_strides.residual);
    }

    const double result = activate(problem_.epilogue.activation, sum);
    const int64_t offset = offsets.output + filter * problem_.channel_strides.output;
    std::memcpy(operands.out + offset * double_bytes, &result, sizeof(result));
  }
}

std::optional<double> float64_cost(const ConvProblem& problem, const ConvWeights& /*weights*/) {
  if (problem.input_dtype != DType::float64) {
    return std::nullopt;
  }

  // Each addition waits for the one before, where a tile keeps eight in flight.
  return 8 * problem.machine.rates.multiply_add * static_cast<double>(problem.pixels()) *
         static_cast<double>(problem.groups * problem.filters * problem.channels * problem.taps());
}

std::unique_ptr<ConvPlan> float64_plan(const ConvProblem& problem, const ConvWeights& weights,
                                       int threads) {
  return std::make_unique<PlainPlan>(problem, weights, threads);
}

}  // namespace

const ConvAlgorithm plain_float64 = {"plain/float64", float64_cost, float64_plan};

}  // namespace stridewise

#include "ops/conv/backward/joined.h"

#include "ops/conv/backward/staging.h"
#include "ops/pad/pad.h"

namespace stridewise {
namespace {

int64_t groups_to_join(const GradientProblem& problem) {
  int64_t count = GradientKernel(problem).lanes / problem.windows.filters;
  while (count > 1 && problem.windows.groups % count != 0) {
    --count;
  }
  return count;
}

GradientProblem with_joined_groups(GradientProblem problem, int64_t count) {
  problem.windows.groups /= count;
  problem.windows.channels *= count;
  problem.windows.filters *= count;
  problem.dw.shape[1] *= count;
  problem.dw.strides = dense_strides(problem.dw.shape);
  return problem;
}

class JoinedGradient final : public GradientPlan {
 public:
  JoinedGradient(const GradientProblem& problem, int threads)
      : count_(groups_to_join(problem)),
        joined_(with_joined_groups(problem, count_)),
        plan_(choose_gradient(joined_).algorithm->plan(joined_, threads)) {}

  void run(const GradientOperands& operands) const override {
    const Tensor all = Tensor::empty(joined_.dw.shape, joined_.dw.dtype);
    plan_->run({operands.x, operands.dy, all, operands.db});

    // As `[joined group][group][filter][channel][taps...]`.
    const Dims& given = operands.dw.shape();
    const int64_t filters = joined_.windows.filters / count_;
    const Dims& from = all.strides();
    Dims shape = {joined_.windows.groups, count_, filters};
    Dims strides = {count_ * filters * from[0], filters * from[0] + given[1] * from[1], from[0]};
    for (int axis = 1; axis < given.size(); ++axis) {
      shape.push_back(given[axis]);
      strides.push_back(from[axis]);
    }
    copy_unchecked(operands.dw.reshape(shape), all.as_strided(shape, strides, 0));
  }

 private:
  int64_t count_;
  GradientProblem joined_;
  std::unique_ptr<GradientPlan> plan_;
};

std::optional<double> joined_gradient_cost(const GradientProblem& problem) {
  const int64_t count = groups_to_join(problem);
  if (count < 2) {
    return std::nullopt;
  }
  return choose_gradient(with_joined_groups(problem, count)).cycles;
}

}  // namespace

const GradientAlgorithm joined_gradient = {
    "joined", joined_gradient_cost,
    [](const GradientProblem& problem, int threads) -> std::unique_ptr<GradientPlan> {
      return std::make_unique<JoinedGradient>(problem, threads);
    }};

}  // namespace stridewise

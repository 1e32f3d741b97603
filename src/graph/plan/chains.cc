#include "graph/plan/chains.h"

#include <algorithm>

#include "ops/bands/chain.h"

namespace stridewise::graph {
namespace {

using Steps = std::span<const PlannedStep>;

// For each storage, how many operands of steps lie in it.
std::vector<int> count_uses(const Plan& plan) {
  std::vector<int> uses(plan.storages.size());
  for (const PlannedStep& step : plan.steps) {
    for (const auto* operands : {&step.inputs, &step.outputs}) {
      for (const Location& operand : *operands) {
        ++uses[operand.storage];
      }
    }
  }
  return uses;
}

// Whether the first step's output serves only as the second's input.
bool are_linked(const PlannedStep& first, const PlannedStep& second, const Plan& plan,
                const std::vector<int>& uses) {
  if (!first.step.rows || !second.step.rows || first.step.rows->specs.residual) {
    return false;
  }
  const Location& written = first.outputs[0];
  return written == second.inputs[0] && uses[written.storage] == 2 &&
         plan.storages[written.storage].kind == Storage::Kind::arena;
}

std::vector<RowLayer> layers_of(Steps steps) {
  std::vector<RowLayer> layers;
  layers.reserve(steps.size());
  for (const PlannedStep& planned : steps) {
    layers.push_back(*planned.step.rows);
  }
  return layers;
}

// The best way to run the steps up to some point.
struct Chaining {
  double saved_cycles = 0;
  size_t last_length = 1;
  int64_t last_bands = 0;
};

// Entry `n` is for the first `n` steps.
std::vector<Chaining> choose_chains(const Plan& plan) {
  const std::vector<int> uses = count_uses(plan);
  const Steps steps = plan.steps;
  const Machine& machine = active_machine();

  std::vector<Chaining> best(steps.size() + 1);
  std::vector<RowLayer> linked;  // Those that end with the latest step.
  for (size_t end = 2; end <= steps.size(); ++end) {
    best[end].saved_cycles = best[end - 1].saved_cycles;
    if (!are_linked(steps[end - 2], steps[end - 1], plan, uses)) {
      linked.clear();
      continue;
    }
    if (linked.size() == longest_chain) {
      linked.erase(linked.begin());
    }
    if (linked.empty()) {
      linked.reserve(longest_chain);
      linked.push_back(*steps[end - 2].step.rows);
    }
    linked.push_back(*steps[end - 1].step.rows);

    // The longest tends to win, which spares the others most of their estimates.
    for (size_t length = linked.size(); length >= 2; --length) {
      const double before = best[end - length].saved_cycles;
      const double to_beat = best[end].saved_cycles - before;
      const Banding banding = choose_bands(Chain(linked).last(length), machine, to_beat);
      if (banding.saved_cycles > to_beat) {
        best[end] = {before + banding.saved_cycles, length, banding.bands};
      }
    }
  }
  return best;
}

PlannedStep joined(Steps steps, int64_t bands) {
  const PlannedStep& last = steps.back();

  PlannedStep whole = {steps.front().name, "", {}, {steps.front().inputs[0]}, last.outputs};
  if (last.step.rows->specs.residual) {
    whole.inputs.push_back(last.inputs[1]);
  }
  for (const PlannedStep& part : steps) {
    whole.type += (whole.type.empty() ? "" : "+") + part.type;
    whole.why_float = whole.why_float.empty() ? part.why_float : whole.why_float;
    whole.step.operations += part.step.operations;
  }

  whole.step.takes_pool = true;
  whole.step.complete = [layers = layers_of(steps), bands](Step& step) {
    const std::shared_ptr<const ConvPlan> plan = plan_bands(layers, bands);
    step.work.run = [plan](const Operands& operands) {
      plan->run(ConvOperands::of(operands, operands.inputs.size() > 1), operands.scratch);
    };
    step.work.scratch_bytes = plan->scratch_bytes();
    step.algorithm = plan->name();
  };
  whole.step.reason = [] {
    return "in bands of rows, what lies between the layers stays in cache";
  };
  return whole;
}

}  // namespace

void join_chains(Plan& plan) {
  const std::vector<Chaining> best = choose_chains(plan);
  for (size_t end = plan.steps.size(); end > 0; end -= best[end].last_length) {
    if (const size_t length = best[end].last_length; length > 1) {
      const auto first = plan.steps.begin() + static_cast<int64_t>(end - length);
      *first = joined(Steps(first, length), best[end].last_bands);
      plan.steps.erase(first + 1, first + static_cast<int64_t>(length));
    }
  }
}

}  // namespace stridewise::graph

#include "ops/conv/winograd/float.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/fail.h"
#include "ops/conv/winograd/cost.h"
#include "ops/conv/winograd/patches.h"
#include "ops/conv/winograd/repair.h"
#include "ops/conv/winograd/weights.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

// As in "winograd/4x4", by the outputs in a tile, and with "/taps" if an axis keeps them.
std::string name_of(const WinogradScheme& scheme) {
  std::string name;
  for (const WinogradAxis& axis : scheme) {
    if (axis.has_window()) {
      name += concatenate(name.empty() ? "winograd/" : "x", axis.tiles.length);
    }
  }
  return std::ranges::any_of(scheme, &WinogradAxis::keeps_taps) ? name + "/taps" : name;
}

std::shared_ptr<const WeightProfile> profile_of(const ConvProblem& problem,
                                                const ConvWeights& weights) {
  return weights.packed<WeightProfile>({problem.groups, problem.machine.isa});
}

// Scratch holds the guard's verdict on every tile, and after that the workers' shares.
class WinogradPlan final : public ConvPlan {
 public:
  WinogradPlan(const ConvProblem& problem, const ConvWeights& weights,
               const WinogradEstimate& estimate, int threads);

  std::string_view name() const override { return name_; }
  int64_t scratch_bytes() const override {
    return verdict_bytes() + std::max(workers_.bytes(), repair_.scratch_bytes());
  }
  void run(const ConvOperands& operands, std::byte* scratch) const override;

 private:
  // A worker's share starts with which block's input it holds. Parts of its filters are then tasks
  // of their own, and threads can share even a single block.
  struct HeldBlock {
    int64_t first_tile = -1;  // Among all groups'.
    bool has_accepted_tiles = false;
  };

  int64_t tiles() const { return problem_.groups * shape_.tiles(); }
  int64_t verdict_bytes() const { return round_up(tiles(), cache_line_bytes); }

  void compute(const ConvTask& task, const WinogradWeights& weights, const ConvOperands& operands,
               bool* refused, HeldBlock& held) const;

  ConvProblem problem_;
  const ConvWeights& source_weights_;
  std::string name_;
  WinogradShape shape_;
  WinogradPatches patches_;
  WinogradRepair repair_;
  WinogradWeights::Format format_;
  std::shared_ptr<const WinogradWeights> small_weights_;
  std::weak_ptr<const WinogradWeights> weights_;

  TaskGrid tasks_;
  int threads_;

  // Then come the input at the points, a panel's sums, and room for a patch.
  int64_t input_point_stride_;
  int64_t sum_point_stride_;
  WorkerScratch workers_;
};

WinogradPlan::WinogradPlan(const ConvProblem& problem, const ConvWeights& weights,
                           const WinogradEstimate& estimate, int threads)
    : problem_(problem),
      source_weights_(weights),
      name_(name_of(estimate.scheme)),
      shape_(problem, estimate.scheme),
      patches_(problem, estimate.scheme, *profile_of(problem, weights)),
      repair_(problem, weights, estimate.scheme, threads),
      format_(problem, estimate.scheme, shape_),
      tasks_(estimate.tasks),
      threads_(tasks_.workers(threads)) {
  // Each size of input may have a scheme of its own, and a layer keeps many plans.
  if (problem.groups * problem.filters * shape_.packed_weights * float_bytes >
      ConvWeights::bulky_bytes) {
    weights_ = weights.bulky<WinogradWeights>(format_);
  } else {
    weights_ = small_weights_ = weights.packed<WinogradWeights>(format_);
  }

  const int64_t block_tiles = tasks_.size().extents.back() * shape_.step_tiles;
  input_point_stride_ = odd_cache_lines(block_tiles * round_up(shape_.depth, shape_.lanes));
  sum_point_stride_ = odd_cache_lines(block_tiles * shape_.panel_width);
  const int64_t worker_floats = floats_per_cache_line +
                                shape_.points * (input_point_stride_ + sum_point_stride_) +
                                patches_.scratch_floats();
  workers_ = {threads_, worker_floats * float_bytes};
}

void WinogradPlan::run(const ConvOperands& operands, std::byte* scratch) const {
  std::shared_ptr<const WinogradWeights> weights = weights_.lock();
  if (weights == nullptr) {
    weights = source_weights_.bulky<WinogradWeights>(format_);
  }
  auto* const refused = reinterpret_cast<bool*>(scratch);
  std::byte* const shares = scratch + verdict_bytes();
  for (int worker = 0; worker < threads_; ++worker) {
    *workers_.share<HeldBlock>(shares, worker) = {};
  }

  tasks_.run(threads_, [&](const ConvTask& task, int worker) {
    compute(task, *weights, operands, refused, *workers_.share<HeldBlock>(shares, worker));
  });
  if (std::memchr(refused, 1, tiles()) != nullptr) {
    repair_.run(refused, operands, shares);
  }
}

void WinogradPlan::compute(const ConvTask& task, const WinogradWeights& weights,
                           const ConvOperands& operands, bool* refused, HeldBlock& held) const {
  const int64_t group = task.block.start[0];
  const int64_t first_step = task.block.start[1];
  const int64_t steps = task.block.count[1];

  float* const after_header = reinterpret_cast<float*>(&held) + floats_per_cache_line;
  const TileBlock inputs = {first_step, steps, after_header, input_point_stride_};
  const TileBlock sums = {first_step, steps, inputs.data + shape_.points * input_point_stride_,
                          sum_point_stride_};
  float* const patch = sums.data + shape_.points * sum_point_stride_;

  const int64_t first_tile = group * shape_.tiles() + first_step * shape_.step_tiles;
  if (held.first_tile != first_tile) {
    held = {first_tile,
            patches_.transform_input(operands.x, group, inputs, refused + first_tile, patch)};
  }
  if (!held.has_accepted_tiles) {
    return;
  }

  const int64_t end = task.first_filter + task.filters;
  for (int64_t filter = task.first_filter; filter < end; filter += shape_.panel_width) {
    const int64_t filters = std::min(shape_.panel_width, end - filter);
    kernels::table<kernels::WinogradKernels>(problem_.machine.isa)
        .multiply({.points = shape_.points,
                   .tiles = steps * shape_.step_tiles,
                   .depth = shape_.depth,
                   .filters = filters,
                   .inputs = inputs.data,
                   .input_point_stride = inputs.point_stride,
                   .weights = weights.weights(group, filter),
                   .sums = sums.data,
                   .sum_point_stride = sums.point_stride,
                   .evaluated_points = shape_.evaluated_points,
                   .runs = weights.runs().data(),
                   .run_count = std::ssize(weights.runs())});

    patches_.transform_output(sums, group * problem_.filters + filter, filters,
                              weights.bias(group, filter), operands, patch);
  }
}

std::optional<double> winograd_cost(const ConvProblem& problem, const ConvWeights& weights) {
  if (problem.is_strict || !problem.sums_in_float32()) {
    return std::nullopt;
  }
  const std::optional<WinogradEstimate> best = choose_winograd(problem, weights.use());
  return best ? std::optional(best->cycles) : std::nullopt;
}

std::unique_ptr<ConvPlan> winograd_plan(const ConvProblem& problem, const ConvWeights& weights,
                                        int threads) {
  return plan_winograd(problem, weights, choose_winograd(problem, weights.use())->scheme, threads);
}

}  // namespace

std::unique_ptr<ConvPlan> plan_winograd(const ConvProblem& problem, const ConvWeights& weights,
                                        const WinogradScheme& scheme, int threads) {
  STRIDEWISE_DCHECK(scheme.size() == problem.axes.size());
  STRIDEWISE_DCHECK(std::ranges::any_of(scheme, &WinogradAxis::is_transformed));
  return std::make_unique<WinogradPlan>(
      problem, weights, *estimate_winograd(problem, scheme, weights.use(), threads), threads);
}

std::string_view objection_to_winograd(const ConvProblem& problem, const ConvWeights& weights) {
  return profile_of(problem, weights)->objection;
}

const ConvAlgorithm winograd = {"winograd", winograd_cost, winograd_plan, objection_to_winograd,
                                least_winograd_cycles};

}  // namespace stridewise

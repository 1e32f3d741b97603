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
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

// As in "winograd/4x4", by the outputs in a tile, and with "/taps" if an axis keeps them.
std::string name_of(const WinogradScheme& scheme) {
  std::string name;
  for (const WinogradAxis& axis : scheme) {
    if (axis.segments.count > 1) {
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
  // A worker's share starts with which block's input it holds. A block's panels are then tasks of
  // their own, and threads can share even a single block.
  struct HeldBlock {
    int64_t index = -1;
    bool has_accepted_tiles = false;
  };

  int64_t tiles() const { return problem_.groups * shape_.tiles(); }
  int64_t verdict_bytes() const { return round_up(tiles(), cache_line_bytes); }

  void compute(int64_t task, const WinogradWeights& weights, const ConvOperands& operands,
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

  int64_t block_steps_;
  int64_t blocks_;
  int64_t tasks_;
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
      format_(problem, estimate.scheme),
      block_steps_(estimate.block_steps),
      blocks_(divide_up(shape_.steps, block_steps_)),
      tasks_(problem.groups * blocks_ * shape_.panels),
      threads_(static_cast<int>(std::min<int64_t>(threads, tasks_))) {
  // Each size of input may have a scheme of its own, and a layer keeps many plans.
  if (problem.groups * problem.filters * shape_.depth * shape_.packed_points * float_bytes >
      ConvWeights::bulky_bytes) {
    weights_ = weights.bulky<WinogradWeights>(format_);
  } else {
    weights_ = small_weights_ = weights.packed<WinogradWeights>(format_);
  }

  const int64_t block_tiles = block_steps_ * shape_.step_tiles;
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

  parallel_for(tasks_, threads_, [&](int64_t task, int worker) {
    compute(task, *weights, operands, refused, *workers_.share<HeldBlock>(shares, worker));
  });
  if (std::memchr(refused, 1, tiles()) != nullptr) {
    repair_.run(refused, operands, shares);
  }
}

void WinogradPlan::compute(int64_t task, const WinogradWeights& weights,
                           const ConvOperands& operands, bool* refused, HeldBlock& held) const {
  const int64_t block = task / shape_.panels;
  const int64_t group = block / blocks_;
  const int64_t first_step = block % blocks_ * block_steps_;
  const int64_t steps = std::min(block_steps_, shape_.steps - first_step);

  float* const after_header = reinterpret_cast<float*>(&held) + floats_per_cache_line;
  const TileBlock inputs = {first_step, steps, after_header, input_point_stride_};
  const TileBlock sums = {first_step, steps, inputs.data + shape_.points * input_point_stride_,
                          sum_point_stride_};
  float* const patch = sums.data + shape_.points * sum_point_stride_;

  if (held.index != block) {
    refused += group * shape_.tiles() + first_step * shape_.step_tiles;
    held = {block, patches_.transform_input(operands.x, group, inputs, refused, patch)};
  }
  if (!held.has_accepted_tiles) {
    return;
  }

  const int64_t filter = task % shape_.panels * shape_.panel_width;
  const int64_t filters = std::min(shape_.panel_width, problem_.filters - filter);
  kernels::table<kernels::WinogradKernels>(problem_.machine.isa)
      .multiply({.points = shape_.points,
                 .tiles = steps * shape_.step_tiles,
                 .depth = shape_.depth,
                 .vectors = divide_up(filters, shape_.lanes),
                 .inputs = inputs.data,
                 .input_point_stride = inputs.point_stride,
                 .weights = weights.weights(group, filter),
                 .sums = sums.data,
                 .sum_point_stride = sums.point_stride,
                 .evaluated_points = shape_.evaluated_points});

  patches_.transform_output(sums, group * problem_.filters + filter, filters,
                            weights.bias(group, filter), operands, patch);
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

std::string_view objection(const ConvProblem& problem, const ConvWeights& weights) {
  return profile_of(problem, weights)->objection;
}

}  // namespace

std::unique_ptr<ConvPlan> plan_winograd(const ConvProblem& problem, const ConvWeights& weights,
                                        const WinogradScheme& scheme, int threads) {
  STRIDEWISE_DCHECK(scheme.size() == problem.axes.size());
  STRIDEWISE_DCHECK(std::ranges::any_of(scheme, &WinogradAxis::is_transformed));
  return std::make_unique<WinogradPlan>(
      problem, weights, *estimate_winograd(problem, scheme, weights.use(), threads), threads);
}

const ConvAlgorithm winograd = {"winograd", winograd_cost, winograd_plan, objection};

}  // namespace stridewise

#include "ops/conv/direct/bfloat16.h"

#include <algorithm>
#include <atomic>

#include "core/shape.h"
#include "kernels/copy/copy.h"
#include "ops/conv/direct/float.h"
#include "ops/conv/tiling/blocks.h"
#include "ops/gemm/tiny_numbers.h"
#include "runtime/memory.h"

namespace stridewise {
namespace {

constexpr int64_t bfloat16_bytes = 2;

struct TinyFilters : Tininess {
  TinyFilters(const ConvWeights& weights, Format format) : Tininess(weights.w().read(), format) {}
};

// The input's own pixels as outputs, with the strides of a dense channels-last copy.
ConvProblem copying(ConvProblem problem) {
  int64_t stride = problem.groups * problem.channels;
  for (int number = problem.axes.size() - 1; number >= 0; --number) {
    PixelAxis& source = problem.axes[number];
    source.outputs = source.axis.size;
    source.strides.output = stride;
    stride *= source.outputs;
  }
  return problem;
}

// The convolution of that copy.
ConvProblem on_the_copy(ConvProblem problem) {
  const ConvProblem copied = copying(problem);
  for (int number = 0; number < problem.axes.size(); ++number) {
    problem.axes[number].strides.input = copied.axes[number].strides.output;
  }
  problem.channel_strides.input = 1;
  return problem;
}

TaskGrid copy_tasks(const ConvProblem& copy) {
  constexpr int64_t block_elements = 32 << 10;
  constexpr int64_t fewest_block_pixels = 32;
  const int64_t pixels =
      std::max(block_elements / (copy.groups * copy.channels), fewest_block_pixels);
  const TaskSpace space = {TaskSpace::of(copy).pixels};
  return {space, {fitting_extents(space.pixels, pixels, row_granules(copy)), 1, 1}};
}

DirectTiling dot_tiling(const ConvProblem& problem) {
  return {on_the_copy(problem), Lanes::filters, FloatProducts::dot_pairs};
}

DirectTiling widening_tiling(const ConvProblem& problem) {
  return {problem, Lanes::filters, FloatProducts::widened_pairs};
}

// Looks for tiny numbers while it makes a dense copy of the input. If it finds any, the widening
// kernel takes over. That reads the same packed weights, and gives the other sums the same bits.
class Bfloat16DotPlan final : public ConvPlan {
 public:
  Bfloat16DotPlan(const ConvProblem& problem, const ConvWeights& weights, int threads)
      : problem_(problem),
        copying_(copying(problem)),
        channels_(problem.groups * problem.channels),
        copy_tasks_(copy_tasks(copying_)),
        copy_bytes_(round_up(copying_.pixels() * channels_ * bfloat16_bytes, cache_line_bytes)),
        direct_(plan_direct(bfloat16_dot.name, on_the_copy(problem), weights, dot_tiling(problem),
                            threads)),
        widening_(plan_direct(bfloat16_widening.name, on_the_copy(problem), weights,
                              widening_tiling(on_the_copy(problem)), threads)),
        threads_(threads) {}

  std::string_view name() const override { return bfloat16_dot.name; }
  int64_t scratch_bytes() const override {
    return copy_bytes_ + std::max(direct_->scratch_bytes(), widening_->scratch_bytes());
  }

  void run(const ConvOperands& operands, std::byte* scratch) const override {
    std::atomic<bool> is_tiny = false;
    copy_tasks_.run(threads_, [&](const ConvTask& task, int /*worker*/) {
      if (copy_block(task.block, operands.x, scratch)) {
        is_tiny = true;
      }
    });

    (is_tiny ? widening_ : direct_)
        ->run({scratch, operands.out, operands.residual}, scratch + copy_bytes_);
  }

 private:
  // Returns whether the block has tiny numbers.
  bool copy_block(const Block& block, const std::byte* x, std::byte* copy) const {
    kernels::Box box;
    box.cell = bfloat16_bytes;
    box.rank = block.count.size() + 1;
    box.loops[box.rank - 1] = {channels_, problem_.channel_strides.input * bfloat16_bytes,
                               bfloat16_bytes};
    for (int number = 0; number < block.count.size(); ++number) {
      const OperandStrides& strides = copying_.axes[number].strides;
      box.loops[number] = {block.count[number], strides.input * bfloat16_bytes,
                           strides.output * bfloat16_bytes};
      x += block.start[number] * box.loops[number].source_stride;
      copy += block.start[number] * box.loops[number].destination_stride;
    }
    kernels::table<kernels::CopyKernels>(problem_.machine.isa).copy(box, x, copy);
    return has_tiny_numbers(copy, element_count(block.count) * channels_, problem_.machine.isa);
  }

  ConvProblem problem_;
  ConvProblem copying_;
  int64_t channels_;
  TaskGrid copy_tasks_;
  int64_t copy_bytes_;
  std::unique_ptr<ConvPlan> direct_;
  std::unique_ptr<ConvPlan> widening_;
  int threads_;
};

bool has_pairs(const ConvProblem& problem) {
  return problem.input_dtype == DType::bfloat16 && !problem.may_round && problem.channels % 2 == 0;
}

std::optional<double> bfloat16_dot_cost(const ConvProblem& problem,
                                        const ConvWeights& /*weights*/) {
  if (!has_pairs(problem) || !problem.machine.has_bfloat16_products || problem.is_strict ||
      problem.fill.code() != 0) {
    return std::nullopt;
  }

  const int64_t elements = copying(problem).pixels() * problem.groups * problem.channels;
  if (elements == 0) {
    return std::nullopt;
  }

  // The copy is written, searched, and read again.
  const double copy_bytes = 3 * static_cast<double>(elements * bfloat16_bytes);
  return dot_tiling(problem).schedule(on_the_copy(problem), 1).cycles +
         copy_bytes * problem.machine.rates.fetched_byte;
}

std::unique_ptr<ConvPlan> bfloat16_dot_plan(const ConvProblem& problem, const ConvWeights& weights,
                                            int threads) {
  return std::make_unique<Bfloat16DotPlan>(problem, weights, threads);
}

std::string_view tiny_weights(const ConvProblem& problem, const ConvWeights& weights) {
  return weights.packed<TinyFilters>({problem.machine.isa})->holds
             ? "a weight is so small that its products could be flushed to zero"
             : "";
}

std::optional<double> widening_cost(const ConvProblem& problem, const ConvWeights& /*weights*/) {
  if (!has_pairs(problem)) {
    return std::nullopt;
  }
  return widening_tiling(problem).schedule(problem, 1).cycles;
}

std::unique_ptr<ConvPlan> widening_plan(const ConvProblem& problem, const ConvWeights& weights,
                                        int threads) {
  return plan_direct(bfloat16_widening.name, problem, weights, widening_tiling(problem), threads);
}

}  // namespace

const ConvAlgorithm bfloat16_dot = {"direct/bfloat16", bfloat16_dot_cost, bfloat16_dot_plan,
                                    tiny_weights};
const ConvAlgorithm bfloat16_widening = {"direct/bfloat16/widening", widening_cost, widening_plan};

}  // namespace stridewise

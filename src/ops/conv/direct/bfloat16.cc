#include "ops/conv/direct/bfloat16.h"

#include <atomic>

#include "core/shape.h"
#include "kernels/copy/copy.h"
#include "kernels/map/convert.h"
#include "ops/conv/direct/float.h"
#include "ops/conv/tiling/blocks.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

constexpr int64_t bfloat16_bytes = 2;

// Products of numbers from 2^-55 up are multiples of 2^-124, and so are their sums.
bool has_tiny_numbers(const std::byte* elements, int64_t count, Isa isa) {
  constexpr uint16_t least_bits = (127 - 55) << 7;
  return kernels::table<kernels::ConvertKernels>(isa).has_small_codes(elements, count, least_bits);
}

// Found once, and kept with the weights' packed forms.
struct Tininess {
  struct Format {
    Isa isa;
    bool operator==(const Format&) const = default;
  };

  Tininess(const ConvWeights& weights, Format format)
      : holds(
            has_tiny_numbers(copy(weights.w()).storage().data(), weights.w().size(), format.isa)) {}

  bool holds;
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

// Looks for tiny numbers while it makes a dense copy of the input. Which images have any must not
// depend on how tasks are cut, so this cannot be left to the tasks' own gathers.
class Bfloat16DotPlan final : public ConvPlan {
 public:
  Bfloat16DotPlan(const ConvProblem& problem, const ConvWeights& weights, int threads)
      : problem_(problem),
        source_weights_(weights),
        copying_(copying(problem)),
        channels_(problem.groups * problem.channels),
        copy_tasks_(copy_tasks(copying_)),
        copy_bytes_(round_up(copying_.pixels() * channels_ * bfloat16_bytes, cache_line_bytes)),
        direct_(plan_direct(bfloat16_dot.name, on_the_copy(problem), weights, dot_tiling(problem),
                            threads)),
        threads_(threads) {}

  std::string_view name() const override { return bfloat16_dot.name; }
  int64_t scratch_bytes() const override { return copy_bytes_ + direct_->scratch_bytes(); }

  void run(const ConvOperands& operands, std::byte* scratch) const override {
    std::atomic<bool> is_tiny = false;
    copy_tasks_.run(threads_, [&](const ConvTask& task, int /*worker*/) {
      if (copy_block(task.block, operands.x, scratch)) {
        is_tiny = true;
      }
    });

    direct_->run({scratch, operands.out, operands.residual}, scratch + copy_bytes_);
    if (is_tiny) {
      redo_tiny_images(operands, scratch);
    }
  }

 private:
  // The other images keep their bits. This is too rare to keep other packed weights ready for.
  void redo_tiny_images(const ConvOperands& operands, const std::byte* copy) const {
    ConvProblem one = problem_;
    PixelAxis& first = one.axes[0];
    first.outputs /= problem_.batch;
    first.axis.size /= problem_.batch;
    one.batch = 1;
    one.is_strict = true;

    const ThreadLimit limit(threads_);
    const std::unique_ptr<ConvPlan> plan = plan_conv(one, source_weights_);
    const Buffer scratch(plan->scratch_bytes());

    const int64_t elements = copying_.pixels() / problem_.batch * channels_;
    for (int64_t image = 0; image < problem_.batch; ++image) {
      const int64_t bytes = image * first.outputs * bfloat16_bytes;
      if (has_tiny_numbers(copy + image * elements * bfloat16_bytes, elements,
                           problem_.machine.isa)) {
        plan->run(
            {operands.x + bytes * first.strides.input, operands.out + bytes * first.strides.output,
             operands.residual + bytes * first.strides.residual},
            scratch.data());
      }
    }
  }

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
  const ConvWeights& source_weights_;
  ConvProblem copying_;
  int64_t channels_;
  TaskGrid copy_tasks_;
  int64_t copy_bytes_;
  std::unique_ptr<ConvPlan> direct_;
  int threads_;
};

bool has_pairs(const ConvProblem& problem) {
  return problem.input_dtype == DType::bfloat16 && problem.channels % 2 == 0;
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
  return weights.packed<Tininess>({problem.machine.isa})->holds
             ? "a weight is so small that its products could be flushed to zero"
             : "";
}

DirectTiling widening_tiling(const ConvProblem& problem) {
  return {problem, Lanes::filters, FloatProducts::widened_pairs};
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

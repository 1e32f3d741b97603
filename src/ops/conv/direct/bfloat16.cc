#include "ops/conv/direct/bfloat16.h"

#include <atomic>

#include "core/shape.h"
#include "kernels/copy/copy.h"
#include "kernels/map/convert.h"
#include "ops/conv/direct/float.h"
#include "ops/conv/tiling/blocks.h"
#include "runtime/dot_products.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

constexpr int64_t code_bytes = 2;

// Products of numbers from 2^-55 up are multiples of 2^-124, and so are their sums.
bool has_tiny_numbers(const std::byte* codes, int64_t count, Isa isa) {
  constexpr uint16_t least_code = (127 - 55) << 7;
  return kernels::table<kernels::ConvertKernels>(isa).has_small_codes(codes, count, least_code);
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

struct PairedWeights {
  struct Format {
    bool operator==(const Format&) const = default;
  };

  PairedWeights(const ConvWeights& source, Format /*format*/)
      : words(pair_up(source.w())), weights(words, source.bias(), {}, source.use()) {}

  static Tensor pair_up(const View& w) {
    const int64_t filters = w.shape()[0];
    const int64_t pairs = w.shape()[1] / 2;
    const int64_t taps = w.size() / filters / w.shape()[1];

    Tensor paired = Tensor::empty({filters, pairs, taps});
    const MutableView codes(paired.storage(), DType::bfloat16, {filters, pairs, taps, 2});
    Dims shape = {filters, pairs, 2};
    for (int axis = 2; axis < w.rank(); ++axis) {
      shape.push_back(w.shape()[axis]);
    }
    copy_into(codes.permute({0, 1, 3, 2}).reshape(shape), w.reshape(shape));
    return paired;
  }

  Tensor words;
  ConvWeights weights;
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

// The convolution of that copy, in words.
ConvProblem in_words(ConvProblem problem) {
  const ConvProblem copied = copying(problem);
  for (int number = 0; number < problem.axes.size(); ++number) {
    problem.axes[number].strides.input = copied.axes[number].strides.output / 2;
  }
  problem.channel_strides.input = 1;
  problem.channels /= 2;
  problem.input_dtype = DType::float32;
  problem.fill = Scalar(0).to(DType::float32);
  problem.holds_pairs = true;
  return problem;
}

class PairedPlan final : public ConvPlan {
 public:
  PairedPlan(const ConvProblem& problem, const ConvWeights& weights, int threads)
      : problem_(problem),
        source_weights_(weights),
        copying_(copying(problem)),
        channels_(problem.groups * problem.channels),
        grid_(copying_, std::max(block_codes / channels_, fewest_block_pixels), 1),
        copy_bytes_(round_up(copying_.pixels() * channels_ * code_bytes, cache_line_bytes)),
        weights_(weights.packed<PairedWeights>({})),
        direct_(direct_across_filters.plan(in_words(problem), weights_->weights, threads)),
        threads_(threads) {}

  std::string_view name() const override { return bfloat16_dot.name; }
  int64_t scratch_bytes() const override { return copy_bytes_ + direct_->scratch_bytes(); }

  void run(const ConvOperands& operands, std::byte* scratch) const override {
    std::atomic<bool> is_tiny = false;
    parallel_for(grid_.size(), threads_, [&](int64_t task, int /*worker*/) {
      if (copy_block(grid_[task], operands.x, scratch)) {
        is_tiny = true;
      }
    });

    direct_->run({scratch, operands.out, operands.residual}, scratch + copy_bytes_);
    if (is_tiny) {
      redo_tiny_images(operands, scratch);
    }
  }

 private:
  static constexpr int64_t block_codes = 32 << 10;
  static constexpr int64_t fewest_block_pixels = 32;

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

    const int64_t codes = copying_.pixels() / problem_.batch * channels_;
    for (int64_t image = 0; image < problem_.batch; ++image) {
      const int64_t bytes = image * first.outputs * code_bytes;
      if (has_tiny_numbers(copy + image * codes * code_bytes, codes, problem_.isa)) {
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
    box.cell = code_bytes;
    box.rank = block.count.size() + 1;
    box.loops[box.rank - 1] = {channels_, problem_.channel_strides.input * code_bytes, code_bytes};
    for (int number = 0; number < block.count.size(); ++number) {
      const OperandStrides& strides = copying_.axes[number].strides;
      box.loops[number] = {block.count[number], strides.input * code_bytes,
                           strides.output * code_bytes};
      x += block.start[number] * box.loops[number].source_stride;
      copy += block.start[number] * box.loops[number].destination_stride;
    }
    kernels::table<kernels::CopyKernels>(problem_.isa).copy(box, x, copy);
    return has_tiny_numbers(copy, element_count(block.count) * channels_, problem_.isa);
  }

  ConvProblem problem_;
  const ConvWeights& source_weights_;
  ConvProblem copying_;
  int64_t channels_;
  BlockGrid grid_;
  int64_t copy_bytes_;
  std::shared_ptr<const PairedWeights> weights_;
  std::unique_ptr<ConvPlan> direct_;
  int threads_;
};

std::optional<double> bfloat16_cost(const ConvProblem& problem, const ConvWeights& weights) {
  constexpr double cycles_per_copied_code = 0.4;
  if (problem.input_dtype != DType::bfloat16 || !has_bfloat16_products(problem.isa) ||
      problem.is_strict || problem.channels % 2 != 0 || problem.fill.code() != 0) {
    return std::nullopt;
  }

  const int64_t codes = copying(problem).pixels() * problem.groups * problem.channels;
  if (codes == 0 || weights.packed<Tininess>({problem.isa})->holds) {
    return std::nullopt;
  }
  return *direct_across_filters.cost(in_words(problem), weights) +
         static_cast<double>(codes) * cycles_per_copied_code;
}

std::unique_ptr<ConvPlan> bfloat16_plan(const ConvProblem& problem, const ConvWeights& weights,
                                        int threads) {
  return std::make_unique<PairedPlan>(problem, weights, threads);
}

}  // namespace

const ConvAlgorithm bfloat16_dot = {"direct/bfloat16", bfloat16_cost, bfloat16_plan};

}  // namespace stridewise

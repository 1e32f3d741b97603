// The general product of float32 or 16-bit floats.
//
// A task takes its block of the output through chunks of the depth, each a single pass. A `b` that
// is not constant is packed a panel at a time, just before the kernel reads it.
//
// A step of the depth is a *word*: one float32, to which other types are widened, or two bfloat16
// for the processor's own instruction. A pass that has tiny numbers does without that instruction.
// Its other sums keep their bits, so it does not matter how tasks are cut. float32 that a caller
// allows to be rounded to bfloat16 has no such guard.

#include <algorithm>
#include <vector>

#include "core/dtype.h"
#include "kernels/amx/amx.h"
#include "kernels/gemm/float.h"
#include "kernels/map/convert.h"
#include "ops/floats.h"
#include "ops/gemm/algorithm.h"
#include "ops/gemm/blocks.h"
#include "ops/gemm/epilogue.h"
#include "ops/gemm/multiply.h"
#include "ops/gemm/operand_types.h"
#include "ops/gemm/packed_columns.h"
#include "ops/gemm/tile_cost.h"
#include "ops/gemm/tiny_numbers.h"
#include "ops/gemm/widening.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

// Long enough that reloading the sums is a small part of a pass, and short enough that rounding
// errors grow with the number of passes rather than of products.
constexpr int64_t longest_product_pass = 384;
constexpr int64_t longest_tile_pass = 1024;

constexpr int64_t tile_rows = 6;
constexpr int64_t most_block_rows = 768;

struct TinyColumns : Tininess {
  TinyColumns(const GemmWeights& source, Format format) : Tininess(source.b.read(), format) {}
};

MatrixLayout rows_of_length(int64_t length, DType dtype = DType::float32) {
  return {.dtype = dtype, .row = length, .column = 1};
}

class BlockedPlan final : public GemmPlan {
 public:
  BlockedPlan(const GemmProblem& problem, const GemmWeights* weights, DType multiplied,
              const kernels::GemmKernel& kernel, int threads);

  int64_t scratch_bytes() const override { return workers_.bytes(); }

  void run(const GemmOperands& operands, std::byte* scratch) const override {
    parallel_for(grid_.tasks(), grid_.threads(), [&](int64_t task, int worker) {
      compute(grid_.block(task, operands), workers_.share<float>(scratch, worker));
    });
  }

 private:
  class VaryingOperand;
  class Output;

  MatrixSize block_limit(bool packs) const;
  void compute(const GemmBlock& block, float* scratch) const;

  bool has_pairs() const { return word_values_ == 2; }
  bool rounds() const { return has_pairs() && problem_.is_float32(); }

  // How many elements of the depth the steps from `step` to `end` hold.
  int64_t values_in(int64_t step, int64_t end) const {
    return std::min(end * word_values_, problem_.depth) - step * word_values_;
  }

  LeftOperand open_rows(const GemmBlock& block, int64_t step, int64_t end, float* scratch) const;
  RightOperand::Pass pack_panel(MatrixSize size, const std::byte* b, float* scratch) const;
  RightOperand::Pass widen_panel(const GemmOperands& operands, MatrixSize first, MatrixSize size,
                                 float* scratch) const;

  GemmProblem problem_;
  std::optional<WideningReader> widening_;
  Epilogue epilogue_;
  const kernels::GemmKernels& kernels_;
  kernels::GemmKernel kernel_;
  int64_t word_values_;
  int64_t depth_;  // In words.
  int64_t width_;
  int64_t pass_depth_;
  GemmGrid grid_;
  std::shared_ptr<const PackedPanels> weights_;
  FloatSkipping skipping_;

  // Each panel of a block has sums of its own if there are several passes.
  int64_t panel_sums_;
  int64_t sums_spacing_;
  int64_t gathered_pitch_;
  OffsetTable steps_;
  OffsetTable a_rows_;
  OffsetTable gathered_rows_;
  OffsetTable sum_rows_;
  OffsetTable out_rows_;
  std::vector<float> no_bias_;

  // A worker's scratch holds the sums, a panel of `b`, the steps that are not skipped, the rows of
  // `a`, and elements in transit.
  int64_t panel_start_;
  int64_t skipping_start_;
  int64_t rows_start_;
  int64_t halves_start_;
  WorkerScratch workers_;
};

BlockedPlan::BlockedPlan(const GemmProblem& problem, const GemmWeights* weights, DType multiplied,
                         const kernels::GemmKernel& kernel, int threads)
    : problem_(problem),
      widening_(problem.widens_b() ? std::optional<WideningReader>(problem) : std::nullopt),
      epilogue_{.residual = problem.residual ? std::optional(Encoding{problem.residual->dtype})
                                             : std::nullopt,
                .activation = problem.activation,
                .output = {problem.out.dtype}},
      kernels_(kernels::table<kernels::GemmKernels>(problem.machine.isa)),
      kernel_(kernel),
      word_values_(float_bytes / element_bytes(multiplied)),
      depth_(round_up(divide_up(problem.depth, word_values_), kernel.step_words)),
      width_(even_piece_of_granules(problem.columns, kernels_.lanes,
                                    kernels_.across_filters.max_filters)),
      pass_depth_(
          even_piece_of_granules(depth_, problem.groups ? kernels::code_run : kernel.step_words,
                                 kernel.tile_lines > 0 ? longest_tile_pass : longest_product_pass)),
      grid_(problem, {std::max(tile_rows, 2 * kernel.tile_lines), width_},
            block_limit(weights == nullptr), threads),
      weights_(weights != nullptr
                   ? weights->packed<PackedColumns>({.width = width_,
                                                     .granule = kernels_.lanes,
                                                     .dtype = multiplied,
                                                     .step_words = kernel.step_words})
                   : nullptr),
      gathered_pitch_(odd_cache_lines(pass_depth_)),
      steps_(even_offsets(pass_depth_, 1)),
      no_bias_(width_) {
  const auto [padded_rows, columns] = grid_.block_size();
  const int64_t rows = std::min(padded_rows, problem.rows);
  a_rows_ = even_offsets(rows, rounds() ? problem.a.row : problem.a.row / word_values_);
  gathered_rows_ = even_offsets(rows, gathered_pitch_);
  sum_rows_ = even_offsets(rows, width_);
  out_rows_ = even_offsets(rows, problem.out.row);

  if (weights_) {
    skipping_ = skipping_for(*weights_, {rows, columns, pass_depth_}, problem.machine);
  }

  panel_sums_ = round_up(rows * width_, floats_per_cache_line);
  const int64_t panel_floats =
      round_up(std::max(pass_depth_, rows) * width_, floats_per_cache_line);
  sums_spacing_ = pass_depth_ < depth_ ? panel_sums_ : 0;
  panel_start_ = panel_sums_ * (sums_spacing_ > 0 ? columns / width_ : skipping_.most_panels());
  skipping_start_ = panel_start_ + panel_floats;
  rows_start_ = skipping_start_ + skipping_.scratch_bytes() / float_bytes;
  halves_start_ = rows_start_ + (rows + kernel.tile_lines) * gathered_pitch_;
  const int64_t halves = problem.is_float32() ? 0 : std::max(panel_floats, rows * gathered_pitch_);
  const int64_t widened = widening_ ? width_ * gathered_pitch_ : 0;
  workers_ = {grid_.threads(), (halves_start_ + widened) * float_bytes + halves * word_values_ * 2};
}

// The rows of a pass take half of the cache, and the sums between passes a quarter. Every block
// that packs `b` does so again, which costs more than its rows spilling to a quick shared cache.
MatrixSize BlockedPlan::block_limit(bool packs) const {
  const int64_t cached_floats = problem_.machine.caches.second / float_bytes *
                                (packs && !problem_.machine.has_slow_shared_cache() ? 3 : 1);
  const int64_t rows = std::min({cached_floats / 2 / pass_depth_, most_block_rows, problem_.rows});
  return {round_up(rows, tile_rows),
          pass_depth_ < depth_ ? cached_floats / 4 / rows : problem_.columns + width_};
}

class BlockedPlan::VaryingOperand final : public RightOperand {
 public:
  VaryingOperand(const BlockedPlan& plan, const GemmBlock& block, float* scratch)
      : plan_(plan), block_(block), scratch_(scratch) {}

  Pass open(int64_t column, int64_t columns, int64_t step, int64_t steps) const override {
    if (plan_.widening_) {
      return plan_.widen_panel(block_.operands, {step, block_.first_column + column},
                               {steps, columns}, scratch_);
    }
    const MatrixLayout& layout = plan_.problem_.b;
    const int64_t offset = layout.offset(step * plan_.word_values_, column);
    return plan_.pack_panel({plan_.values_in(step, step + steps), columns},
                            block_.operands.b + offset * element_bytes(layout.dtype), scratch_);
  }

  const void* locate(int64_t /*column*/, int64_t /*step*/) const override {
    return scratch_ + plan_.panel_start_;
  }

  const float* bias(int64_t /*column*/) const override { return plan_.no_bias_.data(); }

 private:
  const BlockedPlan& plan_;
  const GemmBlock& block_;
  float* scratch_;
};

class BlockedPlan::Output final : public ProductOutput {
 public:
  Output(const BlockedPlan& plan, const GemmBlock& block, float* scratch)
      : plan_(plan), problem_(plan.problem_), block_(block), scratch_(scratch) {}

  std::optional<Target> target(int64_t column, int64_t /*columns*/) const override {
    const GemmOperands& operands = block_.operands;
    const bool rounds = problem_.rounds_output();
    if ((problem_.out.dtype != DType::float32 && !rounds) ||
        !is_like_out(problem_.out, operands.out) ||
        (problem_.residual && !is_like_out(*problem_.residual, operands.residual))) {
      return std::nullopt;
    }
    const kernels::Epilogue epilogue = {reinterpret_cast<const float*>(operands.residual),
                                        problem_.activation, false, rounds};
    std::byte* const first = operands.out + column * element_bytes(problem_.out.dtype);
    return Target{{reinterpret_cast<float*>(first), plan_.out_rows_.data(), 1},
                  epilogue.moved_by(column)};
  }

  void finish(int64_t column, int64_t columns, float* sums) const override {
    const Isa isa = problem_.machine.isa;
    const MatrixSize size = {block_.size.rows, columns};
    const MatrixLayout staged = rows_of_length(plan_.width_, problem_.out.dtype);
    const int64_t bytes = element_bytes(staged.dtype);

    auto* const addends = reinterpret_cast<std::byte*>(scratch_ + plan_.panel_start_);
    if (const std::optional<MatrixLayout>& residual = problem_.residual) {
      copy_matrix(size, *residual, block_.operands.residual + residual->offset(0, column) * bytes,
                  staged, addends, isa);
    }
    plan_.epilogue_.apply(sums, addends, size.rows * plan_.width_, isa);
    copy_matrix(size, staged, reinterpret_cast<const std::byte*>(sums), problem_.out,
                block_.operands.out + problem_.out.offset(0, column) * bytes, isa);
  }

 private:
  bool is_like_out(const MatrixLayout& layout, const std::byte* first) const {
    return (layout.column == 1 || problem_.columns == 1) && layout.row == problem_.out.row &&
           is_float_aligned(first);
  }

  const BlockedPlan& plan_;
  const GemmProblem& problem_;
  const GemmBlock& block_;
  float* scratch_;
};

void BlockedPlan::compute(const GemmBlock& block, float* scratch) const {
  const Output output(*this, block, scratch);
  const BlockProduct product = {
      .kernel = kernel_,
      .columns = block.size.columns,
      .panel_width = width_,
      .depth = depth_,
      .pass_depth = pass_depth_,
      .run_words = kernel_.step_words,
      .sums = {scratch, sum_rows_.data(), 1, panel_sums_},
      .sums_spacing = sums_spacing_,
      .output = &output,
      .next_weights = weights_ ? weights_->words(0, block.next_column, 0) : nullptr,
      .skipping = skipping_,
      .skipping_scratch = reinterpret_cast<std::byte*>(scratch + skipping_start_)};

  for (int64_t step = 0; step < depth_; step += pass_depth_) {
    const int64_t end = std::min(step + pass_depth_, depth_);
    const LeftOperand a = open_rows(block, step, end, scratch);
    if (weights_) {
      multiply_chunk(product, a, PackedOperand(*weights_, 0, block.first_column), step, end);
    } else {
      multiply_chunk(product, a, VaryingOperand(*this, block, scratch), step, end);
    }
  }
}

// One pass of a block's rows. Gathers only if they are not words already.
LeftOperand BlockedPlan::open_rows(const GemmBlock& block, int64_t step, int64_t end,
                                   float* scratch) const {
  const MatrixLayout& layout = problem_.a;
  const Isa isa = problem_.machine.isa;
  const MatrixSize size = {block.size.rows, values_in(step, end)};
  const int64_t bytes = element_bytes(layout.dtype);
  const std::byte* rows = block.operands.a + layout.offset(0, step * word_values_) * bytes;

  if (rounds()) {
    auto* const words = reinterpret_cast<std::byte*>(scratch + rows_start_);
    round_lines(
        {rows, a_rows_.data(), words, gathered_rows_.data(), size.rows, size.columns, end - step},
        isa);
    return {.data = words,
            .line_offsets = gathered_rows_.data(),
            .lines = size.rows,
            .depth_offsets = steps_.data(),
            .is_depth_contiguous = true};
  }

  const bool widens = bytes * word_values_ < float_bytes;
  const bool reads_in_place = !widens && is_float_aligned(rows) &&
                              (layout.column == 1 || problem_.depth == 1) &&
                              layout.row % word_values_ == 0 && size.columns % word_values_ == 0;
  if (!reads_in_place) {
    float* const words = scratch + rows_start_;

    // An odd row of bfloat16 ends in half a word.
    for (int64_t row = 0; size.columns % word_values_ != 0 && row < size.rows; ++row) {
      words[gathered_rows_[row] + end - step - 1] = 0;
    }
    auto* const gathered = reinterpret_cast<std::byte*>(words);
    auto* const copied = widens ? reinterpret_cast<std::byte*>(scratch + halves_start_) : gathered;
    copy_matrix(size, layout, rows, rows_of_length(gathered_pitch_ * word_values_), copied, isa);
    if (widens) {
      OperandConversion{layout.dtype, DType::float32}.apply(copied, gathered,
                                                            size.rows * gathered_pitch_, isa);
    }
    rows = gathered;
  }

  LeftOperand a = {.data = rows,
                   .line_offsets = (reads_in_place ? a_rows_ : gathered_rows_).data(),
                   .lines = size.rows,
                   .depth_offsets = steps_.data(),
                   .is_depth_contiguous = true};
  for (int64_t row = 0; has_pairs() && !problem_.may_round && row < size.rows; ++row) {
    a.has_tiny_numbers |=
        has_tiny_numbers(rows + a.line_offsets[row] * float_bytes, size.columns, isa);
  }
  return a;
}

// `size` counts elements.
RightOperand::Pass BlockedPlan::pack_panel(MatrixSize size, const std::byte* b,
                                           float* scratch) const {
  const MatrixLayout& layout = problem_.b;
  const Isa isa = problem_.machine.isa;
  const int64_t width = round_up(size.columns, kernels_.lanes);
  const int64_t count = round_up(size.rows, word_values_) * width;
  auto* const panel = reinterpret_cast<std::byte*>(scratch + panel_start_);
  auto* const copied =
      problem_.is_float32() ? panel : reinterpret_cast<std::byte*>(scratch + halves_start_);

  // The kernel reads whole vectors of whole words, and stale subnormals would slow it down.
  if (size.rows * size.columns < count) {
    std::fill_n(copied, count * element_bytes(layout.dtype), std::byte{0});
  }
  copy_matrix(size, layout, b, rows_of_length(width), copied, isa);

  if (!has_pairs()) {
    OperandConversion{layout.dtype, DType::float32}.apply(copied, panel, count, isa);
    return {panel};
  }
  kernels::table<kernels::ConvertKernels>(isa).pair_rows(copied, divide_up(size.rows, 2), width,
                                                         panel);
  return {panel, has_tiny_numbers(copied, count, isa)};
}

RightOperand::Pass BlockedPlan::widen_panel(const GemmOperands& operands, MatrixSize first,
                                            MatrixSize size, float* scratch) const {
  const int64_t width = round_up(size.columns, kernels_.lanes);
  float* const panel = scratch + panel_start_;
  if (size.columns < width) {
    std::fill_n(panel, size.rows * width, 0);
  }
  if (!widening_->reads_columns()) {
    widening_->read(operands, first, size, panel, width);
    return {panel};
  }

  float* const columns = scratch + halves_start_;
  widening_->read(operands, first, size, columns, gathered_pitch_);
  copy_matrix(size, {.row = 1, .column = gathered_pitch_}, reinterpret_cast<std::byte*>(columns),
              rows_of_length(width), reinterpret_cast<std::byte*>(panel), problem_.machine.isa);
  return {panel};
}

double blocked_cycles(const GemmProblem& problem, const GemmWeights* weights, int64_t steps) {
  const Rates& rates = problem.machine.rates;
  const int64_t lanes = kernels::table<kernels::GemmKernels>(problem.machine.isa).lanes;
  const int64_t vectors = divide_up(problem.columns, lanes);

  // Packing writes what it has fetched.
  const double per_byte = rates.fetched_byte + (weights != nullptr ? 0 : rates.cached_byte);
  const double per_step = static_cast<double>(problem.rows) *
                              (vectors == 1 ? rates.narrow_multiply_add : rates.multiply_add) +
                          static_cast<double>(lanes * float_bytes) * per_byte;
  return static_cast<double>(problem.matrices()) *
         (4 * rates.kernel_call + static_cast<double>(vectors * steps) * per_step);
}

std::optional<double> blocked_cost(const GemmProblem& problem, const GemmWeights* weights) {
  const DType dtype = problem.a.dtype;
  if (!is_floating_point(dtype) || dtype == DType::float64 || problem.depth == 0) {
    return std::nullopt;
  }
  return blocked_cycles(problem, weights, problem.depth);
}

// Constant weights with tiny numbers would always be slow.
std::optional<double> paired_cost(const GemmProblem& problem, const GemmWeights* weights) {
  if (problem.a.dtype != DType::bfloat16 || !problem.machine.has_bfloat16_products ||
      problem.depth == 0 ||
      (weights != nullptr && weights->packed<TinyColumns>({problem.machine.isa})->holds)) {
    return std::nullopt;
  }
  return blocked_cycles(problem, weights, divide_up(problem.depth, 2));
}

// A processor that has tiles is no quicker with vectors of bfloat16 than of float32.
std::optional<double> rounded_cost(const GemmProblem& problem, const GemmWeights* weights) {
  const Machine& machine = problem.machine;
  if (!problem.may_round || weights == nullptr || problem.depth == 0 || problem.a.column != 1 ||
      !machine.has_bfloat16_products) {
    return std::nullopt;
  }
  const int64_t words = divide_up(problem.depth, 2);
  if (!machine.has_tile_products) {
    return blocked_cycles(problem, weights, words);
  }

  const kernels::GemmKernel& kernel = kernels::table<kernels::AmxKernels>(machine.isa).bfloat16;
  const int64_t lanes = kernels::table<kernels::GemmKernels>(machine.isa).lanes;
  const auto count = [](int64_t items, int64_t each) {
    return static_cast<double>(divide_up(items, each));
  };
  const double fetching =
      static_cast<double>(words * problem.columns * float_bytes) * machine.rates.fetched_byte;
  return static_cast<double>(problem.matrices()) *
         (8 * machine.rates.kernel_call +
          std::max(fetching,
                   tile_cycles(machine.rates, count(problem.rows, kernel.tile_lines),
                               count(problem.columns, lanes), count(words, kernel.step_words))));
}

template <DType Multiplied>
std::unique_ptr<GemmPlan> blocked_plan(const GemmProblem& problem, const GemmWeights* weights,
                                       int threads) {
  const auto& table = kernels::table<kernels::GemmKernels>(problem.machine.isa);
  const bool has_tiles = problem.is_float32() && problem.machine.has_tile_products;
  const kernels::GemmKernel& kernel =
      Multiplied == DType::float32 ? table.across_filters
      : has_tiles ? kernels::table<kernels::AmxKernels>(problem.machine.isa).bfloat16
                  : table.bfloat16_dot_across_filters;
  return std::make_unique<BlockedPlan>(problem, weights, Multiplied, kernel, threads);
}

}  // namespace

const GemmAlgorithm blocked_gemm = {"gemm/blocked", "tiles of the result stay in registers",
                                    blocked_cost, blocked_plan<DType::float32>};
const GemmAlgorithm bfloat16_gemm = {"gemm/bfloat16",
                                     "one instruction multiplies two steps of the depth",
                                     paired_cost, blocked_plan<DType::bfloat16>};
const GemmAlgorithm rounded_gemm = {"gemm/rounded",
                                    "the precision that was asked for allows bfloat16",
                                    rounded_cost, blocked_plan<DType::bfloat16>};

}  // namespace stridewise

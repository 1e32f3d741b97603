// Exact products of 8-bit codes.
//
// The *wide* form takes the zero points off both operands as it widens them to int16. The *byte*
// form is up to twice as quick. It needs constant values of `b` that fit int8 once theirs are off,
// and leaves those of `a` on:
//
//     sum (a - a0) b  =  sum a b  -  a0 sum b,
//
// where the last term is a bias for each column.

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/dtype.h"
#include "core/fail.h"
#include "kernels/gemm/integer.h"
#include "kernels/map/convert.h"
#include "ops/elementwise/elements.h"
#include "ops/gemm/algorithm.h"
#include "ops/gemm/integer_panels.h"
#include "ops/gemm/panels.h"
#include "runtime/caches.h"
#include "runtime/dot_products.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

using kernels::IntegerConvKernels;
using kernels::IntegerKernel;

constexpr int64_t integer_tile_rows = 6;
constexpr int64_t most_integer_rows = 768;

class IntegerGemmPlan final : public GemmPlan {
 public:
  IntegerGemmPlan(const GemmProblem& problem, const GemmWeights* weights,
                  const IntegerKernel& kernel, int threads);

  int64_t scratch_bytes() const override { return lists_bytes_ + workers_.bytes(); }
  void run(const GemmOperands& operands, std::byte* scratch) const override;

 private:
  // What a run's zero points and scales come to. The lists lie at the start of the scratch.
  struct Terms {
    const int64_t* a_zero_points;
    const int64_t* b_zero_points;
    kernels::IntegerEpilogue epilogue;
  };

  int64_t padded_columns() const { return round_up(problem_.columns, format_.lanes); }
  int64_t a_zero_point_count() const { return problem_.has_row_zero_points ? problem_.rows : 1; }
  MatrixSize block_limit() const;

  Terms resolve(const GemmQuantization<View>& quantization, std::byte* scratch) const;
  void compute(const GemmBlock& block, const Terms& terms, std::byte* scratch) const;
  int64_t gather_rows(const GemmBlock& block, const Terms& terms, std::byte* scratch) const;

  GemmProblem problem_;
  IntegerKernel kernel_;
  const IntegerConvKernels& kernels_;
  WordFormat format_;
  int64_t words_;
  int64_t pitch_;  // Between the gathered rows, in elements.
  GemmGrid grid_;
  std::shared_ptr<const PackedWords> weights_;

  bool stores_directly_;
  std::vector<int64_t> steps_;
  std::vector<int64_t> gathered_rows_;
  std::vector<int64_t> result_rows_;

  // A worker's scratch holds the rows of `a`, their codes before widening, a panel of `b`, its bias
  // and its results.
  int64_t codes_start_;
  int64_t panel_start_;
  int64_t bias_start_;
  int64_t results_start_;
  int64_t lists_bytes_;
  WorkerScratch workers_;
};

IntegerGemmPlan::IntegerGemmPlan(const GemmProblem& problem, const GemmWeights* weights,
                                 const IntegerKernel& kernel, int threads)
    : problem_(problem),
      kernel_(kernel),
      kernels_(kernels::table<IntegerConvKernels>(problem.isa)),
      format_{kernel.weights,
              even_panel_width(problem.columns, kernels_.lanes, kernels_.max_filters),
              kernels_.lanes, problem.isa},
      words_(format_.words(problem.depth)),
      pitch_((divide_up(problem.depth, cache_line_bytes) | 1) * cache_line_bytes),
      grid_(problem, {integer_tile_rows, format_.width}, block_limit(), threads),
      weights_(weights != nullptr ? weights->packed<PackedWords>(format_) : nullptr),
      stores_directly_(problem.out.column == 1 || problem.columns == 1),
      steps_(even_offsets(words_, integer_word_bytes)) {
  const int64_t rows = std::min(grid_.block_size().rows, problem.rows);
  const int64_t out_bytes = element_bytes(problem.out.dtype);
  const bool widens = kernel.input == DType::int16;
  gathered_rows_ = even_offsets(rows, pitch_ * element_bytes(kernel.input));
  result_rows_ =
      even_offsets(rows, (stores_directly_ ? problem.out.row : format_.width) * out_bytes);

  const int64_t row_of_words = round_up(format_.width * integer_word_bytes, cache_line_bytes);
  codes_start_ = widens ? 2 * rows * pitch_ : 0;
  panel_start_ = codes_start_ + rows * pitch_;
  bias_start_ = panel_start_ + (weights_ ? 0 : words_ * row_of_words);
  results_start_ = bias_start_ + row_of_words;
  workers_ = {grid_.threads(), results_start_ + (stores_directly_ ? 0 : rows * row_of_words)};

  const int64_t entries = a_zero_point_count() + 2 * padded_columns();
  lists_bytes_ = round_up(entries * int64_t{sizeof(int64_t)}, cache_line_bytes);
}

// The gathered rows take a quarter of the cache, and leave room for their codes and the panels.
MatrixSize IntegerGemmPlan::block_limit() const {
  const int64_t rows = cache_sizes().second / 4 / (pitch_ * element_bytes(kernel_.input));
  return {std::min(rows, most_integer_rows), problem_.columns + format_.width};
}

void IntegerGemmPlan::run(const GemmOperands& operands, std::byte* scratch) const {
  const Terms terms = resolve(operands.quantization, scratch);
  parallel_for(grid_.tasks(), grid_.threads(), [&](int64_t task, int worker) {
    compute(grid_.block(task, operands), terms, workers_.share(scratch + lists_bytes_, worker));
  });
}

IntegerGemmPlan::Terms IntegerGemmPlan::resolve(const GemmQuantization<View>& quantization,
                                                std::byte* scratch) const {
  auto* const a_zero_points = reinterpret_cast<int64_t*>(scratch);
  int64_t* const b_zero_points = a_zero_points + a_zero_point_count();
  load_zero_points(quantization.a_zero_point, a_zero_point_count(), a_zero_points);
  if (!weights_) {
    load_zero_points(quantization.b_zero_point, problem_.columns, b_zero_points);
  }
  if (quantization.y_scale == nullptr) {
    return {a_zero_points, b_zero_points, {}};
  }

  const auto load_scales = [](const View& list, int64_t count, float* scales) {
    RowConverter(list.dtype(), DType::float32).load(list, list_stride(list), scales, count);
    if (!std::all_of(scales, scales + count,
                     [](float scale) { return scale > 0 && scale < HUGE_VALF; })) {
      fail("scales must be positive and finite");
    }
  };
  float a_scale = 0;
  float y_scale = 0;
  auto* const scales = reinterpret_cast<float*>(b_zero_points + padded_columns());
  load_scales(*quantization.a_scale, 1, &a_scale);
  load_scales(*quantization.y_scale, 1, &y_scale);
  load_scales(*quantization.b_scale, problem_.columns, scales);
  for (int64_t column = 0; column < padded_columns(); ++column) {
    scales[column] =
        column < problem_.columns ? requantization_scale(a_scale, scales[column], y_scale) : 0;
  }

  int64_t y_zero_point = 0;
  load_zero_points(quantization.y_zero_point, 1, &y_zero_point);
  const int32_t lowest = problem_.out.dtype == DType::int8 ? -128 : 0;
  return {a_zero_points,
          b_zero_points,
          {scales, static_cast<int32_t>(y_zero_point), lowest, lowest + 255}};
}

// Returns the zero point that the rows still have. Their ends are stale, and meet zeros in `b`.
int64_t IntegerGemmPlan::gather_rows(const GemmBlock& block, const Terms& terms,
                                     std::byte* scratch) const {
  const int64_t rows = block.size.rows;
  const DType dtype = problem_.a.dtype;
  std::byte* const codes = scratch + codes_start_;
  copy_matrix({rows, problem_.depth}, problem_.a, block.operands.a, {.row = pitch_, .column = 1},
              codes, problem_.isa);

  if (kernel_.input == DType::int16) {
    const int64_t together = problem_.has_row_zero_points ? 1 : rows;
    for (int64_t row = 0; row < rows; row += together) {
      const int64_t entry = problem_.has_row_zero_points ? block.first_row + row : 0;
      kernels::table<kernels::ConvertKernels>(problem_.isa)
          .center_to_int16(dtype, codes + row * pitch_,
                           static_cast<int32_t>(terms.a_zero_points[entry]),
                           reinterpret_cast<int16_t*>(scratch) + row * pitch_, together * pitch_);
    }
    return 0;
  }
  if (kernel_.input == dtype) {
    return terms.a_zero_points[0];
  }
  kernels_.flip_signs(codes, rows * pitch_);
  return terms.a_zero_points[0] + (dtype == DType::int8 ? 128 : -128);
}

void IntegerGemmPlan::compute(const GemmBlock& block, const Terms& terms,
                              std::byte* scratch) const {
  const int64_t zero_point = gather_rows(block, terms, scratch);
  auto* const bias = reinterpret_cast<int32_t*>(scratch + bias_start_);

  for (int64_t column = 0; column < block.size.columns; column += format_.width) {
    const int64_t first = block.first_column + column;
    const int64_t columns = std::min(format_.width, block.size.columns - column);
    for (int64_t lane = 0; lane < round_up(columns, format_.lanes); ++lane) {
      bias[lane] =
          zero_point == 0 ? 0 : static_cast<int32_t>(-zero_point * weights_->totals(first)[lane]);
    }
    if (!weights_) {
      pack_words(format_, {problem_.depth, columns}, problem_.b,
                 block.operands.b + problem_.b.offset(0, column), terms.b_zero_points + first,
                 scratch + panel_start_);
    }

    std::byte* const out =
        block.operands.out + problem_.out.offset(0, column) * element_bytes(problem_.out.dtype);
    kernels::IntegerEpilogue epilogue = terms.epilogue;
    epilogue.scales += epilogue.scales != nullptr ? first : 0;
    kernel_.run({.input = scratch,
                 .line_offsets = gathered_rows_.data(),
                 .lines = block.size.rows,
                 .depth_offsets = steps_.data(),
                 .depth = words_,
                 .length = columns,
                 .weights = weights_ ? weights_->panel(first) : scratch + panel_start_,
                 .bias = bias,
                 .epilogue = epilogue,
                 .output = stores_directly_ ? out : scratch + results_start_,
                 .output_offsets = result_rows_.data()});
    if (!stores_directly_) {
      copy_matrix({block.size.rows, columns},
                  {.dtype = problem_.out.dtype, .row = format_.width, .column = 1},
                  scratch + results_start_, problem_.out, out, problem_.isa);
    }
  }
}

struct KernelChoice {
  const IntegerKernel& kernel;
  double cycles_per_word;  // For a vector of them.
};

std::optional<KernelChoice> wide_kernel(const GemmProblem& problem,
                                        const GemmWeights* /*weights*/) {
  const auto& table = kernels::table<IntegerConvKernels>(problem.isa);
  if (has_dot_products(problem.isa)) {
    return KernelChoice{table.dot.across_filters_wide, 0.5};
  }
  return KernelChoice{table.plain.across_filters_wide, 0.7};
}

std::optional<KernelChoice> byte_kernel(const GemmProblem& problem, const GemmWeights* weights) {
  if (weights == nullptr || problem.has_row_zero_points) {
    return std::nullopt;
  }
  const auto& table = kernels::table<IntegerConvKernels>(problem.isa);
  const auto [lowest, highest] = *weights->packed<CodeRange>({});
  if (has_dot_products(problem.isa) && lowest >= INT8_MIN && highest <= INT8_MAX) {
    return KernelChoice{table.dot.across_filters, 0.5};
  }
  if (table.small.across_filters.run != nullptr &&
      std::max(-lowest, highest) <= IntegerConvKernels::largest_small_weight) {
    return KernelChoice{table.small.across_filters, 1};
  }
  return std::nullopt;
}

template <auto Choose>
std::optional<double> integer_cost(const GemmProblem& problem, const GemmWeights* weights) {
  constexpr double cycles_per_matrix = 400;
  const std::optional<KernelChoice> choice =
      is_quantized(problem.a.dtype) ? Choose(problem, weights) : std::nullopt;
  if (!choice) {
    return std::nullopt;
  }
  const int64_t lanes = kernels::table<IntegerConvKernels>(problem.isa).lanes;
  const double words =
      problem.products() * element_bytes(choice->kernel.weights) / integer_word_bytes;
  return static_cast<double>(problem.matrices()) * cycles_per_matrix +
         words / static_cast<double>(std::min(lanes, problem.columns)) * choice->cycles_per_word;
}

template <auto Choose>
std::unique_ptr<GemmPlan> integer_plan(const GemmProblem& problem, const GemmWeights* weights,
                                       int threads) {
  return std::make_unique<IntegerGemmPlan>(problem, weights, Choose(problem, weights)->kernel,
                                           threads);
}

}  // namespace

const GemmAlgorithm wide_integer_gemm = {"gemm/integer", "int16 holds any code less its zero point",
                                         integer_cost<wide_kernel>, integer_plan<wide_kernel>};
const GemmAlgorithm byte_gemm = {"gemm/integer/bytes", "the weights can be multiplied as bytes",
                                 integer_cost<byte_kernel>, integer_plan<byte_kernel>};

}  // namespace stridewise

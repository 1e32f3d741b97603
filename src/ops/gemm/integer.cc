// Exact products of 8-bit integers.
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
#include "kernels/amx/amx.h"
#include "kernels/gemm/integer.h"
#include "ops/elementwise/elements.h"
#include "ops/gemm/algorithm.h"
#include "ops/gemm/epilogue.h"
#include "ops/gemm/integer_multiply.h"
#include "ops/gemm/integer_panels.h"
#include "ops/gemm/operand_types.h"
#include "ops/gemm/tile_cost.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

using kernels::IntegerGemmKernels;
using kernels::IntegerKernel;

constexpr int64_t integer_tile_rows = 6;
constexpr int64_t most_integer_rows = 768;
constexpr int64_t most_revisited_columns = 128;

// Between the entries of a list whose other axes have size 1, or 0 if it has just one.
int64_t list_stride(const View& list) {
  const Dims& shape = list.shape();
  return list.size() > 1 ? list.strides()[std::ranges::max_element(shape) - shape.begin()] : 0;
}

// `list` is null for zeros, or may hold one for all.
void load_zero_points(const View* list, int64_t count, int64_t* zero_points) {
  if (list == nullptr) {
    std::fill_n(zero_points, count, 0);
  } else {
    RowConverter(list->dtype(), DType::int64).load(*list, list_stride(*list), zero_points, count);
  }
}

void load_floats(const View& list, int64_t count, float* numbers) {
  RowConverter(list.dtype(), DType::float32).load(list, list_stride(list), numbers, count);
}

void load_scales(const View& list, int64_t count, float* scales) {
  load_floats(list, count, scales);
  if (!std::all_of(scales, scales + count,
                   [](float scale) { return scale > 0 && scale < HUGE_VALF; })) {
    fail("scales must be positive and finite");
  }
}

IntegerColumns columns_of(const GemmWeights& source) {
  std::vector<int64_t> zero_points(source.b.shape()[1]);
  load_zero_points(source.zero_point ? &*source.zero_point : nullptr, std::ssize(zero_points),
                   zero_points.data());
  return {source.by_column().read(), std::move(zero_points)};
}

struct PackedIntegerColumns : PackedWords {
  PackedIntegerColumns(const GemmWeights& source, const WordFormat& format)
      : PackedWords(columns_of(source), format) {}
};

struct ColumnRange : ValueRange {
  struct Format {
    bool operator==(const Format&) const = default;
  };

  ColumnRange(const GemmWeights& source, Format /*format*/) : ValueRange(columns_of(source)) {}
};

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

  int64_t padded_columns() const { return round_up(problem_.columns, format_.granule); }
  int64_t a_zero_point_count() const { return problem_.has_row_zero_points ? problem_.rows : 1; }
  MatrixSize block_limit() const;

  Terms resolve(const GemmQuantization<View>& quantization, std::byte* scratch) const;
  void compute(const GemmBlock& block, const Terms& terms, std::byte* scratch) const;
  bool reads_in_place() const;
  int64_t gather_rows(const GemmBlock& block, const Terms& terms, std::byte* scratch) const;

  GemmProblem problem_;
  IntegerKernel kernel_;
  const IntegerGemmKernels& kernels_;
  WordFormat format_;
  int64_t pitch_;  // Between the gathered rows, in elements.
  GemmGrid grid_;
  std::shared_ptr<const PackedWords> weights_;

  bool stores_directly_;
  OffsetTable steps_;
  OffsetTable input_rows_;
  OffsetTable result_rows_;

  // A worker's scratch holds the rows of `a`, their bytes before widening, a panel of `b`, its
  // bias, what the kernel has measured, and its results.
  int64_t bytes_start_;
  int64_t panel_start_;
  int64_t bias_start_;
  int64_t norms_start_;
  int64_t results_start_;
  int64_t lists_bytes_;
  WorkerScratch workers_;
};

IntegerGemmPlan::IntegerGemmPlan(const GemmProblem& problem, const GemmWeights* weights,
                                 const IntegerKernel& kernel, int threads)
    : problem_(problem),
      kernel_(kernel),
      kernels_(kernels::table<IntegerGemmKernels>(problem.machine.isa)),
      format_{
          .dtype = kernel.weights,
          .width = even_piece_of_granules(problem.columns, kernels_.lanes, kernels_.max_filters),
          .granule = kernels_.lanes,
          .words =
              round_up(divide_up(problem.depth * element_bytes(kernel.weights), integer_word_bytes),
                       kernel.step_words),
          .measures = kernel.measures},
      pitch_((divide_up(problem.depth, cache_line_bytes) | 1) * cache_line_bytes),
      grid_(problem, {std::max(integer_tile_rows, 2 * kernel.tile_lines), format_.width},
            block_limit(), threads),
      weights_(weights != nullptr ? weights->packed<PackedIntegerColumns>(format_) : nullptr),
      stores_directly_(problem.out.column == 1 || problem.columns == 1),
      steps_(
          even_offsets(format_.words / kernel.step_words, kernel.step_words * integer_word_bytes)) {
  const int64_t rows = std::min(grid_.block_size().rows, problem.rows);
  const int64_t out_bytes = element_bytes(problem.out.dtype);
  const bool widens = kernel.input == DType::int16;
  input_rows_ =
      even_offsets(rows, reads_in_place() ? problem.a.row : pitch_ * element_bytes(kernel.input));
  const int64_t staged_row = grid_.block_size().columns * out_bytes;
  result_rows_ = even_offsets(rows, stores_directly_ ? problem.out.row * out_bytes : staged_row);

  const int64_t row_of_words = round_up(format_.width * integer_word_bytes, cache_line_bytes);
  bytes_start_ = widens ? 2 * rows * pitch_ : 0;
  panel_start_ = reads_in_place() ? 0 : bytes_start_ + (rows + kernel.tile_lines) * pitch_;
  bias_start_ = panel_start_ + (weights_ ? 0 : format_.words * row_of_words);
  norms_start_ = bias_start_ + row_of_words;
  results_start_ = norms_start_ + measuring_bytes(kernel, rows, std::ssize(steps_));
  workers_ = {grid_.threads(), results_start_ + (stores_directly_ ? 0 : rows * staged_row)};

  const int64_t entries = a_zero_point_count() + 2 * padded_columns();
  lists_bytes_ = round_up(entries * int64_t{sizeof(int64_t)}, cache_line_bytes);
}

// The gathered rows take a quarter of the cache, and leave room for their bytes and the panels.
// Results that are read again must stay there too.
MatrixSize IntegerGemmPlan::block_limit() const {
  const int64_t quarter = problem_.machine.caches.second / 4;
  const int64_t rows =
      std::min(quarter / (pitch_ * element_bytes(kernel_.input)), most_integer_rows);
  const int64_t revisited_rows = quarter / (most_revisited_columns * integer_word_bytes);
  if (problem_.out.column != 1) {
    return {std::min(rows, revisited_rows / 4), 4 * most_revisited_columns};
  }
  return {problem_.has_epilogue() ? std::min(rows, revisited_rows) : rows,
          problem_.columns + format_.width};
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

  auto* const scales = reinterpret_cast<float*>(b_zero_points + padded_columns());
  float* const offsets = scales + padded_columns();
  std::fill_n(scales, 2 * padded_columns(), 0);
  if (quantization.sum_scale != nullptr) {
    load_floats(*quantization.sum_scale, problem_.columns, scales);
    if (quantization.sum_bias != nullptr) {
      load_floats(*quantization.sum_bias, problem_.columns, offsets);
    }
    return {a_zero_points, b_zero_points, Epilogue().for_integer_kernel({scales, offsets})};
  }
  if (quantization.y_scale == nullptr) {
    return {a_zero_points, b_zero_points, {}};
  }

  float a_scale = 0;
  float y_scale = 0;
  load_scales(*quantization.a_scale, 1, &a_scale);
  load_scales(*quantization.y_scale, 1, &y_scale);
  load_scales(*quantization.b_scale, problem_.columns, scales);
  int64_t y_zero_point = 0;
  load_zero_points(quantization.y_zero_point, 1, &y_zero_point);

  const Epilogue epilogue = {
      .output = {problem_.out.dtype, y_scale, static_cast<int32_t>(y_zero_point)}};
  for (int64_t column = 0; column < problem_.columns; ++column) {
    scales[column] = epilogue.sum_scale(a_scale, scales[column]);
  }
  return {a_zero_points, b_zero_points, epilogue.for_integer_kernel({scales, offsets})};
}

// Kernels that measure, and those on tiles, read past the rows' ends.
bool IntegerGemmPlan::reads_in_place() const {
  return problem_.a.dtype == kernel_.input && problem_.a.column == 1 &&
         problem_.depth == format_.words * integer_word_bytes && kernel_.tile_lines == 0 &&
         kernel_.measures == nullptr;
}

// Returns the zero point that the rows still have. Their ends are stale, and meet zeros in `b`.
int64_t IntegerGemmPlan::gather_rows(const GemmBlock& block, const Terms& terms,
                                     std::byte* scratch) const {
  const int64_t rows = block.size.rows;
  std::byte* const bytes = scratch + bytes_start_;
  copy_matrix({rows, problem_.depth}, problem_.a, block.operands.a, {.row = pitch_, .column = 1},
              bytes, problem_.machine.isa);

  OperandConversion conversion = {problem_.a.dtype, kernel_.input};
  const int64_t together = problem_.has_row_zero_points ? 1 : rows;
  for (int64_t row = 0; row < rows; row += together) {
    const int64_t entry = problem_.has_row_zero_points ? block.first_row + row : 0;
    conversion.zero_point = static_cast<int32_t>(terms.a_zero_points[entry]);
    conversion.apply(bytes + row * pitch_, scratch + input_rows_[row], together * pitch_,
                     problem_.machine.isa);
  }
  return conversion.remaining_zero_point();
}

void IntegerGemmPlan::compute(const GemmBlock& block, const Terms& terms,
                              std::byte* scratch) const {
  const int64_t zero_point =
      reads_in_place() ? terms.a_zero_points[0] : gather_rows(block, terms, scratch);
  auto* const bias = reinterpret_cast<int32_t*>(scratch + bias_start_);
  std::byte* const packed = scratch + panel_start_;

  const auto open = [&](int64_t column, int64_t columns) {
    const int64_t first = block.first_column + column;
    for (int64_t lane = 0; lane < round_up(columns, format_.granule); ++lane) {
      bias[lane] = zero_point == 0
                       ? 0
                       : static_cast<int32_t>(-zero_point * weights_->totals()[first + lane]);
    }
    if (!weights_) {
      pack_varying_panel(format_, {problem_.depth, columns}, problem_.b,
                         block.operands.b + problem_.b.offset(0, column),
                         terms.b_zero_points + first, packed, problem_.machine.isa);
    }
    WordPanel panel = {weights_ ? weights_->panel(first) : packed, bias, nullptr, terms.epilogue};
    panel.epilogue.scales = terms.epilogue.scales + first;
    panel.norms = weights_ ? weights_->norms(first) : nullptr;
    return panel;
  };

  std::byte* const results = stores_directly_ ? block.operands.out : scratch + results_start_;
  const Epilogue rest = {.residual = problem_.residual ? std::optional(Encoding()) : std::nullopt,
                         .activation = problem_.activation};
  int64_t finished = 0;
  const auto finish_columns = [&](int64_t end) {
    if (!problem_.has_epilogue() ||
        end < std::min(finished + most_revisited_columns, block.size.columns)) {
      return;
    }
    for (int64_t row = 0; row < block.size.rows; ++row) {
      const int64_t addends = problem_.residual ? problem_.residual->offset(row, finished) : 0;
      rest.apply(reinterpret_cast<float*>(results + result_rows_[row]) + finished,
                 block.operands.residual + addends * sizeof(float), end - finished,
                 problem_.machine.isa);
    }
    finished = end;
  };

  multiply_words({kernel_, block.size.columns, format_.width, element_bytes(problem_.out.dtype)},
                 {.input = reads_in_place() ? block.operands.a : scratch,
                  .line_offsets = input_rows_.data(),
                  .lines = block.size.rows,
                  .depth_offsets = steps_.data(),
                  .depth = std::ssize(steps_),
                  .next_weights = weights_ ? weights_->panel(block.next_column) : nullptr,
                  .output = results,
                  .output_offsets = result_rows_.data(),
                  .short_sums = {scratch + norms_start_, static_cast<int32_t>(zero_point)}},
                 open, finish_columns);

  if (!stores_directly_) {
    copy_matrix(block.size,
                {.dtype = problem_.out.dtype, .row = grid_.block_size().columns, .column = 1},
                results, problem_.out, block.operands.out, problem_.machine.isa);
  }
}

struct KernelChoice {
  const IntegerKernel& kernel;
  double cycles_per_word;  // For a vector of them.
};

std::optional<KernelChoice> wide_kernel(const GemmProblem& problem,
                                        const GemmWeights* /*weights*/) {
  const auto& table = kernels::table<IntegerGemmKernels>(problem.machine.isa);
  if (problem.machine.has_dot_products) {
    return KernelChoice{table.dot.across_filters_wide, problem.machine.rates.multiply_add};
  }
  return KernelChoice{table.plain.across_filters_wide, problem.machine.rates.vector_operation};
}

std::optional<KernelChoice> byte_kernel(const GemmProblem& problem, const GemmWeights* weights) {
  if (weights == nullptr || problem.has_row_zero_points) {
    return std::nullopt;
  }
  const auto& table = kernels::table<IntegerGemmKernels>(problem.machine.isa);
  const ValueRange range = *weights->packed<ColumnRange>({});
  if (problem.machine.has_dot_products && range.fits_int8()) {
    return KernelChoice{table.dot.across_filters, problem.machine.rates.multiply_add};
  }
  if (table.small.across_filters.run != nullptr && range.is_small()) {
    return KernelChoice{table.small.across_filters, 2 * problem.machine.rates.multiply_add};
  }
  return std::nullopt;
}

std::optional<KernelChoice> short_kernel(const GemmProblem& problem, const GemmWeights* weights) {
  const IntegerKernel& kernel =
      kernels::table<IntegerGemmKernels>(problem.machine.isa).short_sums.across_filters;
  if (kernel.run == nullptr || weights == nullptr || problem.has_row_zero_points ||
      problem.depth == 0) {
    return std::nullopt;
  }
  const ValueRange range = *weights->packed<ColumnRange>({});
  const Rates& rates = problem.machine.rates;

  // A row or two wait for their weights, which as bytes come sooner however they are multiplied.
  if (problem.rows <= 2 && range.fits_int8() && !range.is_small()) {
    return KernelChoice{kernel, 1.5 * rates.vector_operation};
  }

  // The zero point of `a` may change from run to run, and is taken to be in the middle.
  if (range.suits_short_sums(128)) {
    return KernelChoice{kernel,
                        rates.multiply_add * short_sums_share(problem.rows, problem.columns, true)};
  }
  return std::nullopt;
}

std::optional<KernelChoice> tile_kernel(const GemmProblem& problem, const GemmWeights* weights) {
  if (!problem.machine.has_tile_products || weights == nullptr || problem.has_row_zero_points ||
      !weights->packed<ColumnRange>({})->fits_int8()) {
    return std::nullopt;
  }
  const IntegerKernel& kernel =
      kernels::table<kernels::AmxKernels>(problem.machine.isa).bytes.across_filters;
  const int64_t words = std::max<int64_t>(divide_up(problem.depth, integer_word_bytes), 1);
  const double cycles = tile_cycles(problem.machine.rates,
                                    static_cast<double>(divide_up(problem.rows, kernel.tile_lines)),
                                    1, static_cast<double>(divide_up(words, kernel.step_words)));
  return KernelChoice{kernel, cycles / static_cast<double>(problem.rows * words)};
}

template <auto Choose>
std::optional<double> integer_cost(const GemmProblem& problem, const GemmWeights* weights) {
  const std::optional<KernelChoice> choice =
      is_quantized(problem.a.dtype) ? Choose(problem, weights) : std::nullopt;
  if (!choice) {
    return std::nullopt;
  }
  const int64_t lanes = kernels::table<IntegerGemmKernels>(problem.machine.isa).lanes;
  const double words =
      problem.products() * element_bytes(choice->kernel.weights) / integer_word_bytes;
  return static_cast<double>(problem.matrices()) * 4 * problem.machine.rates.kernel_call +
         words / static_cast<double>(std::min(lanes, problem.columns)) * choice->cycles_per_word;
}

template <auto Choose>
std::unique_ptr<GemmPlan> integer_plan(const GemmProblem& problem, const GemmWeights* weights,
                                       int threads) {
  return std::make_unique<IntegerGemmPlan>(problem, weights, Choose(problem, weights)->kernel,
                                           threads);
}

}  // namespace

const GemmAlgorithm wide_integer_gemm = {"gemm/integer", "int16 holds any byte less its zero point",
                                         integer_cost<wide_kernel>, integer_plan<wide_kernel>};
const GemmAlgorithm byte_gemm = {"gemm/integer/bytes", "the weights can be multiplied as bytes",
                                 integer_cost<byte_kernel>, integer_plan<byte_kernel>};
const GemmAlgorithm short_sums_gemm = {"gemm/integer/short",
                                       "the weights can stay bytes, and many sums should fit int16",
                                       integer_cost<short_kernel>, integer_plan<short_kernel>};
const GemmAlgorithm byte_tile_gemm = {"gemm/integer/amx", "the processor multiplies tiles of bytes",
                                      integer_cost<tile_kernel>, integer_plan<tile_kernel>};

}  // namespace stridewise

#include "ops/gemm/vector.h"

#include <algorithm>
#include <cstring>

#include "kernels/gemm/vector_product.h"
#include "kernels/map/activation.h"
#include "kernels/map/convert.h"
#include "ops/floats.h"
#include "ops/gemm/packed_columns.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

// A task is a panel. Skipping its rows pays better the longer they are, but there should be a few
// tasks.
constexpr int64_t narrowest_panel = 128;
constexpr int64_t widest_panel = 512;
constexpr int64_t enough_panels = 8;

// Summing this many rows apart from the rest keeps rounding errors from growing with the depth.
constexpr int64_t rows_per_pass = 512;

int64_t panel_width(int64_t columns) {
  const int64_t limit = std::clamp(columns / enough_panels, narrowest_panel, widest_panel);
  return round_up(even_piece(columns, limit), floats_per_cache_line);
}

class VectorPlan final : public GemmPlan {
 public:
  VectorPlan(const GemmProblem& problem, std::shared_ptr<const PackedPanels> weights, int threads)
      : problem_(problem),
        width_(panel_width(problem.columns)),
        weights_(std::move(weights)),
        skips_zeros_(weights_ && weights_->ignore_zeros()),
        threads_(threads) {}

  int64_t scratch_bytes() const override { return 0; }

  void run(const GemmOperands& operands, std::byte* /*scratch*/) const override {
    const int64_t panels = divide_up(problem_.columns, width_);
    parallel_for(problem_.matrices() * panels, threads_, [&](int64_t task, int /*worker*/) {
      compute(problem_.operands_of(task / panels, operands), task % panels * width_);
    });
  }

 private:
  void compute(const GemmOperands& operands, int64_t first_column) const;
  int64_t list_rows(const GemmOperands& operands, int64_t first_row, int64_t first_column,
                    kernels::ScaledRow* rows) const;

  GemmProblem problem_;
  int64_t width_;
  std::shared_ptr<const PackedPanels> weights_;
  bool skips_zeros_;
  int threads_;
};

// Lists the rows of a pass that can change the sums, and returns how many there are.
int64_t VectorPlan::list_rows(const GemmOperands& operands, int64_t first_row, int64_t first_column,
                              kernels::ScaledRow* rows) const {
  int64_t count = 0;
  for (int64_t row = first_row; row < std::min(first_row + rows_per_pass, problem_.depth); ++row) {
    float factor = 0;
    std::memcpy(&factor, operands.a + row * problem_.a.column * float_bytes, float_bytes);
    rows[count] = {weights_
                       ? reinterpret_cast<const std::byte*>(weights_->weights(0, first_column, row))
                       : operands.b + problem_.b.offset(row, first_column) * float_bytes,
                   factor};
    count += factor != 0 || !skips_zeros_ ? 1 : 0;
  }
  return count;
}

void VectorPlan::compute(const GemmOperands& operands, int64_t first_column) const {
  alignas(cache_line_bytes) float totals[widest_panel];
  alignas(cache_line_bytes) float sums[widest_panel];
  kernels::ScaledRow rows[rows_per_pass];

  const Isa isa = problem_.machine.isa;
  const int64_t columns = std::min(width_, problem_.columns - first_column);
  const int64_t length = weights_ ? round_up(columns, floats_per_cache_line) : columns;
  const auto add_to_totals = [&](const void* terms) {
    kernels::table<kernels::ConvertKernels>(isa).accumulate(
        DType::float32, static_cast<const std::byte*>(terms), totals, columns);
  };

  weights_ ? std::copy_n(weights_->bias(0, first_column), columns, totals)
           : std::fill_n(totals, columns, 0);
  for (int64_t first_row = 0; first_row < problem_.depth; first_row += rows_per_pass) {
    const int64_t count = list_rows(operands, first_row, first_column, rows);
    std::fill_n(sums, length, 0);
    kernels::table<kernels::VectorProductKernels>(isa).add_rows(rows, count, length, sums);
    add_to_totals(sums);
  }

  if (problem_.residual) {
    add_to_totals(operands.residual + first_column * float_bytes);
  }
  kernels::table<kernels::ActivationKernels>(isa).apply(problem_.activation, totals, totals,
                                                        columns);
  std::memcpy(operands.out + first_column * float_bytes, totals, columns * float_bytes);
}

std::optional<double> vector_cost(const GemmProblem& problem, const GemmWeights* weights) {
  if (!problem.is_float32() || problem.widens_b() || problem.rows > 1 || problem.depth == 0 ||
      problem.out.column != 1 || (weights == nullptr && problem.b.column != 1) ||
      (problem.residual && problem.residual->column != 1)) {
    return std::nullopt;
  }

  // Listing a row takes a load, a test and a store.
  const Rates& rates = problem.machine.rates;
  return problem.products() * float_bytes * rates.fetched_byte +
         static_cast<double>(problem.matrices() * problem.depth) * 3 * rates.scattered_element;
}

std::unique_ptr<GemmPlan> vector_plan(const GemmProblem& problem, const GemmWeights* weights,
                                      int threads) {
  const PanelFormat format = vector_product_format(problem.columns);
  return plan_vector_product(
      problem, weights != nullptr ? weights->packed<PackedColumns>(format) : nullptr, threads);
}

}  // namespace

PanelFormat vector_product_format(int64_t columns) {
  return {.width = panel_width(columns), .granule = floats_per_cache_line};
}

std::unique_ptr<GemmPlan> plan_vector_product(const GemmProblem& problem,
                                              std::shared_ptr<const PackedPanels> weights,
                                              int threads) {
  return std::make_unique<VectorPlan>(problem, std::move(weights), threads);
}

const GemmAlgorithm vector_gemm = {"vector", "a single row reads each weight once", vector_cost,
                                   vector_plan};

}  // namespace stridewise

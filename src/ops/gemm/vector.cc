#include "ops/gemm/vector.h"

#include <algorithm>
#include <cstring>

#include "kernels/gemm/vector_product.h"
#include "kernels/map/activation.h"
#include "kernels/map/convert.h"
#include "ops/even_cut.h"
#include "ops/floats.h"
#include "ops/gemm/packed_columns.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

// A task is a panel. Memory serves long rows faster, and fetches less of those that are skipped, so
// there are only enough panels to go round the cores.
constexpr int64_t narrowest_panel = 128;
constexpr int64_t widest_panel = 2048;
constexpr int64_t enough_panels = 8;

// Summing this many rows apart from the rest keeps rounding errors from growing with the depth.
constexpr int64_t most_pass_rows = 512;

int64_t panel_width(int64_t columns, const Machine& machine) {
  const int64_t round = std::clamp<int64_t>(machine.cores, 2, enough_panels);
  const int64_t panels = std::min(round_up(divide_up(columns, widest_panel), round),
                                  divide_up(columns, narrowest_panel));
  return round_up(divide_up(columns, std::max<int64_t>(panels, 1)), floats_per_cache_line);
}

// A lone panel, as in squeeze-and-excite, leaves threads only its passes to share. Those then come
// in pairs.
EvenCut passes_of(const GemmProblem& problem) {
  const int64_t passes = divide_up(problem.depth, most_pass_rows);
  const bool is_lone = problem.columns <= narrowest_panel && problem.depth >= most_pass_rows / 2;
  return {problem.depth, 1, is_lone ? round_up(passes, 2) : passes};
}

class VectorPlan final : public GemmPlan {
 public:
  VectorPlan(const GemmProblem& problem, std::shared_ptr<const PackedPanels> weights, int threads)
      : problem_(problem),
        width_(panel_width(problem.columns, problem.machine)),
        passes_(passes_of(problem)),
        weights_(std::move(weights)),
        skips_zeros_(weights_ && weights_->ignore_zeros()),
        threads_(threads) {}

  int64_t scratch_bytes() const override {
    return shares_passes() ? passes_.pieces() * width_ * float_bytes : 0;
  }

  void run(const GemmOperands& operands, std::byte* scratch) const override;

 private:
  int64_t panels() const { return divide_up(problem_.columns, width_); }
  bool shares_passes() const { return threads_ > 1 && problem_.matrices() * panels() == 1; }

  int64_t columns_from(int64_t first_column) const {
    return std::min(width_, problem_.columns - first_column);
  }

  int64_t list_rows(const GemmOperands& operands, int64_t pass, int64_t first_column,
                    kernels::ScaledRow* rows) const;
  void sum_pass(const GemmOperands& operands, int64_t pass, int64_t first_column,
                float* sums) const;
  void finish(const GemmOperands& operands, int64_t first_column,
              FunctionRef<const float*(int64_t pass)> sums_of) const;

  GemmProblem problem_;
  int64_t width_;
  EvenCut passes_;
  std::shared_ptr<const PackedPanels> weights_;
  bool skips_zeros_;
  int threads_;
};

void VectorPlan::run(const GemmOperands& operands, std::byte* scratch) const {
  if (shares_passes()) {
    auto* const sums = reinterpret_cast<float*>(scratch);
    parallel_for(passes_.pieces(), threads_, [&](int64_t pass, int /*worker*/) {
      sum_pass(operands, pass, 0, sums + pass * width_);
    });
    finish(operands, 0, [&](int64_t pass) { return sums + pass * width_; });
    return;
  }

  parallel_for(problem_.matrices() * panels(), threads_, [&](int64_t task, int /*worker*/) {
    const GemmOperands own = problem_.operands_of(task / panels(), operands);
    const int64_t first_column = task % panels() * width_;
    alignas(cache_line_bytes) float sums[widest_panel];
    finish(own, first_column, [&](int64_t pass) {
      sum_pass(own, pass, first_column, sums);
      return sums;
    });
  });
}

// Lists the rows of a pass that can change the sums, and returns how many there are.
int64_t VectorPlan::list_rows(const GemmOperands& operands, int64_t pass, int64_t first_column,
                              kernels::ScaledRow* rows) const {
  const auto row_of = [&](int64_t row) {
    return weights_ ? reinterpret_cast<const std::byte*>(weights_->weights(0, first_column, row))
                    : operands.b + problem_.b.offset(row, first_column) * float_bytes;
  };

  // Copies, which the stores to the list cannot change.
  const std::byte* const first_row = row_of(0);
  const int64_t row_bytes = problem_.depth > 1 ? row_of(1) - first_row : 0;
  const std::byte* const factors = operands.a;
  const int64_t factor_bytes = problem_.a.column * float_bytes;
  const bool keeps_zeros = !skips_zeros_;

  int64_t count = 0;
  for (int64_t row = passes_.start(pass), end = passes_.end(pass); row < end; ++row) {
    float factor = 0;
    std::memcpy(&factor, factors + row * factor_bytes, float_bytes);
    rows[count] = {first_row + row * row_bytes, factor};
    count += factor != 0 || keeps_zeros ? 1 : 0;
  }
  return count;
}

void VectorPlan::sum_pass(const GemmOperands& operands, int64_t pass, int64_t first_column,
                          float* sums) const {
  kernels::ScaledRow rows[most_pass_rows];
  const int64_t count = list_rows(operands, pass, first_column, rows);
  const int64_t length = round_up(columns_from(first_column), weights_ ? floats_per_cache_line : 1);
  std::fill_n(sums, length, 0);
  kernels::table<kernels::VectorProductKernels>(problem_.machine.isa)
      .add_rows(rows, count, length, sums);
}

// Adds up the passes in order, whichever threads summed them.
void VectorPlan::finish(const GemmOperands& operands, int64_t first_column,
                        FunctionRef<const float*(int64_t pass)> sums_of) const {
  alignas(cache_line_bytes) float totals[widest_panel];
  const Isa isa = problem_.machine.isa;
  const int64_t columns = columns_from(first_column);
  const auto add_to_totals = [&](const void* terms) {
    kernels::table<kernels::ConvertKernels>(isa).accumulate(
        DType::float32, static_cast<const std::byte*>(terms), totals, columns);
  };

  weights_ ? std::copy_n(weights_->bias(0, first_column), columns, totals)
           : std::fill_n(totals, columns, 0);
  for (int64_t pass = 0; pass < passes_.pieces(); ++pass) {
    add_to_totals(sums_of(pass));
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
  const PanelFormat format = vector_product_format(problem.columns, problem.machine);
  return plan_vector_product(
      problem, weights != nullptr ? weights->packed<PackedColumns>(format) : nullptr, threads);
}

}  // namespace

PanelFormat vector_product_format(int64_t columns, const Machine& machine) {
  return {.width = panel_width(columns, machine), .granule = floats_per_cache_line};
}

std::unique_ptr<GemmPlan> plan_vector_product(const GemmProblem& problem,
                                              std::shared_ptr<const PackedPanels> weights,
                                              int threads) {
  return std::make_unique<VectorPlan>(problem, std::move(weights), threads);
}

const GemmAlgorithm vector_gemm = {"vector", "a single row reads each weight once", vector_cost,
                                   vector_plan};

}  // namespace stridewise

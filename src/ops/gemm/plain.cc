// Products of the types that have no kernel, and those that sum nothing. The inner loop runs along
// a row of the result, where the compiler can vectorise it.

#include <algorithm>
#include <array>

#include "core/dtype.h"
#include "kernels/map/activation.h"
#include "ops/elementwise/elements.h"
#include "ops/gemm/algorithm.h"
#include "ops/gemm/blocks.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

// Of a block of the result, and of the piece of `b` that is converted for it at a time.
constexpr int64_t plain_side = 32;

// Integer sums wrap round, so unsigned arithmetic gives the answer for either sign.
template <class T>
class PlainPlan final : public GemmPlan {
 public:
  PlainPlan(const GemmProblem& problem, const GemmWeights* weights, int threads)
      : problem_(problem),
        bias_(weights != nullptr ? weights->bias : std::nullopt),
        converter_(problem.out.dtype, dtype_of<T>()),
        grid_(problem, {1, 1}, {plain_side, plain_side}, threads) {}

  int64_t scratch_bytes() const override { return 0; }

  void run(const GemmOperands& operands, std::byte* /*scratch*/) const override {
    parallel_for(grid_.tasks(), grid_.threads(),
                 [&](int64_t task, int /*worker*/) { compute(grid_.block(task, operands)); });
  }

 private:
  using Row = std::array<T, plain_side>;

  Row load(Place first, int64_t stride, int64_t count) const {
    Row row = {};
    converter_.load(first, stride, row.data(), count);
    return row;
  }

  void compute(const GemmBlock& block) const {
    const auto [rows, columns] = block.size;
    const GemmOperands& operands = block.operands;
    const MatrixLayout& a = problem_.a;
    const MatrixLayout& b = problem_.b;

    std::array<Row, plain_side> sums = {};
    std::array<Row, plain_side> piece;
    for (int64_t first = 0; first < problem_.depth; first += plain_side) {
      const int64_t steps = std::min(plain_side, problem_.depth - first);
      for (int64_t step = 0; step < steps; ++step) {
        piece[step] = load({operands.b, b.offset(first + step, 0)}, b.column, columns);
      }
      for (int64_t row = 0; row < rows; ++row) {
        const Row factors = load({operands.a, a.offset(row, first)}, a.column, steps);
        for (int64_t step = 0; step < steps; ++step) {
          add(sums[row], factors[step], piece[step], columns);
        }
      }
    }
    for (int64_t row = 0; row < rows; ++row) {
      finish(block, row, sums[row]);
    }
  }

  static void add(Row& sums, T factor, const Row& terms, int64_t count) {
    for (int64_t column = 0; column < count; ++column) {
      sums[column] += factor * terms[column];
    }
  }

  void finish(const GemmBlock& block, int64_t row, Row& sums) const {
    const int64_t columns = block.size.columns;
    if (bias_) {
      const int64_t stride = problem_.columns > 1 ? bias_->strides()[0] : 0;
      const Place first = *bias_;
      add(sums, 1, load(first + block.first_column * stride, stride, columns), columns);
    }
    if (const std::optional<MatrixLayout>& residual = problem_.residual) {
      add(sums, 1,
          load({block.operands.residual, residual->offset(row, 0)}, residual->column, columns),
          columns);
    }
    if constexpr (std::is_same_v<T, float>) {
      kernels::table<kernels::ActivationKernels>(problem_.machine.isa)
          .apply(problem_.activation, sums.data(), sums.data(), columns);
    }
    converter_.store(sums.data(), {block.operands.out, problem_.out.offset(row, 0)},
                     problem_.out.column, columns);
  }

  GemmProblem problem_;
  std::optional<View> bias_;
  RowConverter converter_;
  GemmGrid grid_;
};

std::optional<double> plain_cost(const GemmProblem& problem, const GemmWeights* /*weights*/) {
  const DType dtype = problem.a.dtype;
  const bool can_activate =
      compute_type(dtype) == DType::float32 || problem.activation == Activation();
  const bool applies =
      can_activate && (is_floating_point(dtype) ? problem.depth == 0 : !is_quantized(dtype));
  return applies ? std::optional(problem.products() * problem.machine.rates.scattered_element)
                 : std::nullopt;
}

std::unique_ptr<GemmPlan> plain_plan(const GemmProblem& problem, const GemmWeights* weights,
                                     int threads) {
  switch (compute_type(problem.a.dtype)) {
    case DType::float32:
      return std::make_unique<PlainPlan<float>>(problem, weights, threads);
    case DType::float64:
      return std::make_unique<PlainPlan<double>>(problem, weights, threads);
    default:
      return std::make_unique<PlainPlan<uint64_t>>(problem, weights, threads);
  }
}

}  // namespace

const GemmAlgorithm plain_gemm = {"gemm/plain", "no other applies", plain_cost, plain_plan};

}  // namespace stridewise

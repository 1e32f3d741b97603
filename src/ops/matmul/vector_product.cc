#include "ops/matmul/vector_product.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/arithmetic.h"
#include "kernels/activation.h"
#include "kernels/convert.h"
#include "kernels/vector_product.h"
#include "ops/finite.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

constexpr int64_t float_bytes = sizeof(float);
constexpr int64_t floats_per_cache_line = cache_line_bytes / float_bytes;

// A task's sums stay in the first-level cache, and its piece of a row is still a long stream.
constexpr int64_t max_columns = 2048;

// Summing this many rows apart from the rest keeps rounding errors from growing with the depth.
constexpr int64_t rows_per_pass = 512;

constexpr double nanoseconds_per_weight = 0.1;

// The weights as `[channel, filter]`.
struct MatrixRows {
  struct Format {
    bool operator==(const Format&) const = default;
  };

  MatrixRows(const ConvWeights& source, Format /*format*/)
      : depth(source.w().shape()[1]),
        columns(source.w().shape()[0]),
        matrix(copy(source.w().reshape({columns, depth}).permute({1, 0}))),
        bias(source.bias() ? to_vector<float>(*source.bias()) : std::vector<float>(columns)),
        is_finite(all_finite(matrix)) {}

  const float* row(int64_t index) const {
    return static_cast<const float*>(matrix.data()) + index * columns;
  }

  int64_t depth;
  int64_t columns;
  Tensor matrix;
  std::vector<float> bias;
  bool is_finite;
};

class VectorProductPlan final : public ConvPlan {
 public:
  VectorProductPlan(const ConvWeights& weights, const Activation& activation, int64_t x_stride)
      : weights_(weights.packed<MatrixRows>({})),
        activation_(activation),
        x_stride_(x_stride),
        threads_(threads_for(nanoseconds_per_weight * weights_->matrix.size())) {
    const int64_t share = divide_up(weights_->columns, threads_);
    task_columns_ = round_up(even_piece(share, max_columns), floats_per_cache_line);
  }

  std::string_view name() const override { return "vector"; }
  int64_t scratch_bytes() const override { return 0; }

  void run(const ConvOperands& operands, std::byte* /*scratch*/) const override {
    const int64_t columns = weights_->columns;
    parallel_for(divide_up(columns, task_columns_), threads_, [&](int64_t task, int /*worker*/) {
      const int64_t first = task * task_columns_;
      compute(operands, first, std::min(task_columns_, columns - first));
    });
  }

 private:
  void compute(const ConvOperands& operands, int64_t first_column, int64_t columns) const;
  int64_t list_rows(const std::byte* x, int64_t first_row, int64_t first_column,
                    kernels::ScaledRow* rows) const;

  std::shared_ptr<const MatrixRows> weights_;
  Activation activation_;
  int64_t x_stride_;
  int threads_;
  int64_t task_columns_;
  Isa isa_ = active_isa();
};

// Lists the rows of a pass that can change the sums, and returns how many there are. Zero times an
// infinite weight is NaN, so then every row can.
int64_t VectorProductPlan::list_rows(const std::byte* x, int64_t first_row, int64_t first_column,
                                     kernels::ScaledRow* rows) const {
  const float* row = weights_->row(first_row);
  const int64_t end_row = std::min(first_row + rows_per_pass, weights_->depth);

  int64_t count = 0;
  for (int64_t index = first_row; index < end_row; ++index, row += weights_->columns) {
    float factor = 0;
    std::memcpy(&factor, x + index * x_stride_ * float_bytes, float_bytes);
    rows[count] = {row + first_column, factor};
    count += factor != 0 || !weights_->is_finite ? 1 : 0;
  }
  return count;
}

void VectorProductPlan::compute(const ConvOperands& operands, int64_t first_column,
                                int64_t columns) const {
  alignas(cache_line_bytes) float totals[max_columns];
  alignas(cache_line_bytes) float sums[max_columns];
  kernels::ScaledRow rows[rows_per_pass];

  const auto add_to_totals = [&](const void* terms) {
    kernels::table<kernels::ConvertKernels>(isa_).accumulate(
        DType::float32, static_cast<const std::byte*>(terms), totals, columns);
  };

  std::copy_n(weights_->bias.data() + first_column, columns, totals);
  for (int64_t first_row = 0; first_row < weights_->depth; first_row += rows_per_pass) {
    const int64_t count = list_rows(operands.x, first_row, first_column, rows);
    std::fill_n(sums, columns, 0);
    kernels::table<kernels::VectorProductKernels>(isa_).add_rows(rows, count, columns, sums);
    add_to_totals(sums);
  }

  if (operands.residual != nullptr) {
    add_to_totals(operands.residual + first_column * float_bytes);
  }
  kernels::table<kernels::ActivationKernels>(isa_).apply(activation_, totals, totals, columns);
  std::memcpy(operands.out + first_column * float_bytes, totals, columns * float_bytes);
}

}  // namespace

std::unique_ptr<ConvPlan> plan_vector_product(const ConvWeights& weights,
                                              const Activation& activation,
                                              const ConvSpecs& specs) {
  const bool applies = specs.x.dtype == DType::float32 && specs.x.shape[1] > 0 &&
                       specs.out.strides[1] == 1 &&
                       (!specs.residual || specs.residual->strides[1] == 1);
  return applies ? std::make_unique<VectorProductPlan>(weights, activation, specs.x.strides[1])
                 : nullptr;
}

}  // namespace stridewise

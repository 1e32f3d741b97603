#include "ops/matmul/vector_product.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "kernels/gemm/vector_product.h"
#include "kernels/map/activation.h"
#include "kernels/map/convert.h"
#include "ops/conv/tiling/zero_padding.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

constexpr int64_t float_bytes = sizeof(float);
constexpr int64_t line_floats = cache_line_bytes / float_bytes;

// A task is a panel, which is one stream from memory. Skipping its rows pays better the longer they
// are, but there should be a few tasks.
constexpr int64_t narrowest_panel = 128;
constexpr int64_t widest_panel = 512;
constexpr int64_t enough_panels = 8;

// Summing this many rows apart from the rest keeps rounding errors from growing with the depth.
constexpr int64_t rows_per_pass = 512;

constexpr double nanoseconds_per_weight = 0.1;

int64_t panel_width(int64_t columns) {
  const int64_t limit = std::clamp(columns / enough_panels, narrowest_panel, widest_panel);
  return round_up(even_piece(columns, limit), line_floats);
}

class VectorProductPlan final : public ConvPlan {
 public:
  VectorProductPlan(const ConvWeights& weights, const Activation& activation, const TensorSpec& x)
      : depth_(x.shape[1]),
        x_stride_(x.strides[1]),
        columns_(weights.w().shape()[0]),
        width_(panel_width(columns_)),
        weights_(weights.packed<PackedWeights>({.width = width_, .granule = line_floats})),
        skips_zeros_(are_finite(weights)),
        activation_(activation),
        threads_(threads_for(nanoseconds_per_weight * weights.w().size())) {}

  std::string_view name() const override { return "vector"; }
  int64_t scratch_bytes() const override { return 0; }

  void run(const ConvOperands& operands, std::byte* /*scratch*/) const override {
    parallel_for(divide_up(columns_, width_), threads_,
                 [&](int64_t panel, int /*worker*/) { compute(operands, panel * width_); });
  }

 private:
  void compute(const ConvOperands& operands, int64_t first_column) const;
  int64_t list_rows(const std::byte* x, int64_t first_row, int64_t first_column,
                    kernels::ScaledRow* rows) const;

  int64_t depth_;
  int64_t x_stride_;
  int64_t columns_;
  int64_t width_;
  std::shared_ptr<const PackedWeights> weights_;
  bool skips_zeros_;  // Zero times an infinite weight is NaN.
  Activation activation_;
  int threads_;
  Isa isa_ = active_isa();
};

// Lists the rows of a pass that can change the sums, and returns how many there are.
int64_t VectorProductPlan::list_rows(const std::byte* x, int64_t first_row, int64_t first_column,
                                     kernels::ScaledRow* rows) const {
  int64_t count = 0;
  for (int64_t row = first_row; row < std::min(first_row + rows_per_pass, depth_); ++row) {
    float factor = 0;
    std::memcpy(&factor, x + row * x_stride_ * float_bytes, float_bytes);
    rows[count] = {weights_->weights(0, first_column, row), factor};
    count += factor != 0 || !skips_zeros_ ? 1 : 0;
  }
  return count;
}

void VectorProductPlan::compute(const ConvOperands& operands, int64_t first_column) const {
  alignas(cache_line_bytes) float totals[widest_panel];
  alignas(cache_line_bytes) float sums[widest_panel];
  kernels::ScaledRow rows[rows_per_pass];

  const int64_t columns = std::min(width_, columns_ - first_column);
  const int64_t padded = round_up(columns, line_floats);
  const auto add_to_totals = [&](const void* terms) {
    kernels::table<kernels::ConvertKernels>(isa_).accumulate(
        DType::float32, static_cast<const std::byte*>(terms), totals, columns);
  };

  std::copy_n(weights_->bias(0, first_column), columns, totals);
  for (int64_t first_row = 0; first_row < depth_; first_row += rows_per_pass) {
    const int64_t count = list_rows(operands.x, first_row, first_column, rows);
    std::fill_n(sums, padded, 0);
    kernels::table<kernels::VectorProductKernels>(isa_).add_rows(rows, count, padded, sums);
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
  return applies ? std::make_unique<VectorProductPlan>(weights, activation, specs.x) : nullptr;
}

}  // namespace stridewise

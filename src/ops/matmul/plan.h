// Matrix products: `activation(alpha * a @ b + beta * c + residual)`, with NumPy's rules for
// vectors and batches.
//
// A product is a pointwise convolution whose pixels are the rows of `a` and whose filters are the
// columns of `b`, so floating-point ones run on the convolution's plans.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ops/conv/layer.h"
#include "ops/elementwise/map.h"
#include "ops/tensor_spec.h"

namespace stridewise {

struct MatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;

  /// Whole numbers if the matrices hold integers. A `beta` of 0 leaves `c` unread.
  double alpha = 1;
  double beta = 1;

  Activation activation{};
};

struct MatMulSpecs {
  TensorSpec a;
  TensorSpec b;
  std::optional<TensorSpec> c{};         ///< Broadcasts to the result.
  std::optional<TensorSpec> residual{};  ///< Has the result's shape.
};

/// Views laid out as planned. Those that the specs leave out are null.
struct MatMulInputs {
  const View& a;
  const View& b;
  const View* c = nullptr;
  const View* residual = nullptr;
};

/// Checks the operands. They have one type: a float of 16 bits or more, or an integer of 32 or 64.
Dims matmul_shape(const MatMulSpecs& specs, const MatMulOptions& options);

/// A `b` that never changes, packed once for all the plans that use it.
class MatMulWeights {
 public:
  /// Only one floating-point matrix is worth keeping.
  static bool suits(const TensorSpec& b);

  /// `c` is given if it never changes either. Both have passed `matmul_shape`.
  MatMulWeights(Tensor b, const std::optional<Tensor>& c, const MatMulOptions& options);

  const ConvLayer& layer() const { return layer_; }

  /// Whether the layer adds `c` as its bias.
  bool includes_c() const { return bias_.has_value(); }

 private:
  Tensor b_;
  std::optional<Tensor> bias_;
  ConvLayer layer_;
};

/// Where a batch of matrices' elements lie. A vector is a matrix of one row or column.
struct MatrixStrides {
  Dims batch;
  int64_t row = 0;
  int64_t column = 0;
};

class MatMulPlan {
 public:
  /// `out` has the shape that `matmul_shape` gave, and is not empty. Without `weights`, every run
  /// packs a floating-point `b` anew, which allocates. A residual or an activation needs weights
  /// that leave nothing of `alpha` and `c` to be applied afterwards.
  MatMulPlan(const MatMulSpecs& specs, const TensorSpec& out, const MatMulOptions& options,
             std::shared_ptr<const MatMulWeights> weights = nullptr);

  std::string_view name() const;
  std::string reason() const;
  int64_t scratch_bytes() const { return convolution_ ? convolution_->scratch_bytes() : 0; }
  double operations() const;

  /// `scratch` starts a cache line.
  void run(const MatMulInputs& inputs, const MutableView& out, std::byte* scratch) const;

 private:
  void fold_batch_into_rows();
  void plan_convolution(DType dtype);
  void multiply_floats(const MatMulInputs& inputs, const MutableView& out,
                       std::byte* scratch) const;
  void multiply_integers(const View& a, const View& b, const MutableView& out) const;

  MatMulOptions options_;
  Dims batch_;
  int64_t rows_;
  int64_t depth_;
  int64_t columns_;
  MatrixStrides a_;
  MatrixStrides b_;
  MatrixStrides out_;
  std::optional<MatrixStrides> residual_;

  ConvSpecs as_convolution_;
  std::shared_ptr<const MatMulWeights> weights_;
  std::shared_ptr<const ConvPlan> convolution_;
  bool is_vector_product_ = false;

  // Applies `alpha` and `beta` to the product in place, unless nothing is left to do.
  std::optional<MapPlan> finish_;
  bool adds_c_;
};

}  // namespace stridewise

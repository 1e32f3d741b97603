// Matrix products: `activation(alpha * a @ b + beta * c + residual)`, with NumPy's rules for
// vectors and batches. This checks them and translates them for `ops/gemm`.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "ops/elementwise/map.h"
#include "ops/gemm/algorithm.h"
#include "ops/tensor_spec.h"

namespace stridewise {

struct MatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;

  /// Whole numbers if the matrices hold integers. A `beta` of 0 leaves `c` unread.
  double alpha = 1;
  double beta = 1;

  Activation activation{};

  /// As in `ConvOptions`, for a constant `b`.
  DType precision = DType::float32;

  /// Lets a float32 `a` meet a narrower `b` that is not constant: 16-bit floats, or codes.
  bool widens_b = false;
};

/// As `GemmGroups`. Both tensors are `[groups, columns]`.
struct CodeGroups {
  int64_t size;
  TensorSpec scales;
  std::optional<TensorSpec> offsets;
};

struct MatMulSpecs {
  TensorSpec a;
  TensorSpec b;
  std::optional<TensorSpec> c{};         ///< Broadcasts to the result.
  std::optional<TensorSpec> residual{};  ///< Has the result's shape.

  /// For 8-bit operands. They need to live only while the specs are in use.
  GemmQuantization<TensorSpec> quantization{};

  std::optional<CodeGroups> groups{};
};

/// Checks the operands. They are each int8 or uint8, or else have one type: a float of 16 bits or
/// more, or an integer of 32 or 64.
Dims matmul_shape(const MatMulSpecs& specs, const MatMulOptions& options);

/// That of the operands. Bytes give int32, unless their quantisation says otherwise.
DType matmul_dtype(const MatMulSpecs& specs);

/// Whether a constant `b` is worth packing, which takes a single matrix.
bool suits_packing(const TensorSpec& b);

/// `c` is given if it never changes either, and becomes the bias if it can. A zero point of `b`
/// must never change. All have passed `matmul_shape`.
std::shared_ptr<const GemmWeights> matmul_weights(const WeightTensor& b,
                                                  const std::optional<View>& c,
                                                  const std::optional<View>& zero_point,
                                                  const MatMulOptions& options);

/// Whether a residual or an activation is allowed: nothing of `alpha` and `c` is left for
/// afterwards.
bool takes_epilogue(const MatMulSpecs& specs, const MatMulOptions& options,
                    const GemmWeights* weights);

/// Whether a product of float32 would as soon write bfloat16. A plan whose `precision` is that and
/// whose `b` is constant also takes such an `a`, with adjacent columns.
bool may_round_product(const MatMulSpecs& specs, const MatMulOptions& options,
                       const GemmWeights* weights);

class MatMulPlan {
 public:
  /// `out` has the shape that `matmul_shape` gave, and is not empty.
  MatMulPlan(const MatMulSpecs& specs, const TensorSpec& out, const MatMulOptions& options,
             std::shared_ptr<const GemmWeights> weights = nullptr);

  const GemmProblem& problem() const { return problem_; }
  std::string_view name() const { return product_.algorithm->name; }
  std::string_view reason() const { return product_.algorithm->merit; }
  int64_t scratch_bytes() const { return product_.plan->scratch_bytes(); }
  double operations() const { return 2 * problem_.products(); }

  /// If not, `b` is packed, and any view may take its place in a run.
  bool reads_b() const { return weights_ == nullptr || product_.algorithm == &plain_gemm; }

  /// The inputs are those that the specs have, in the order of their members.
  void run(const Operands& operands) const;

  /// The same by address, for a plan with no `c` and no `alpha`.
  void run(const GemmOperands& operands, std::byte* scratch) const {
    product_.plan->run(operands, scratch);
  }

 private:
  GemmProblem problem_;
  std::shared_ptr<const GemmWeights> weights_;
  GemmChoice product_;

  // Applies `alpha` and `beta` to the product in place, unless nothing is left to do.
  std::optional<MapPlan> finish_;
  bool adds_c_;

  bool has_c_;
  std::array<bool, 8> has_quantization_;  // For each member of `GemmQuantization`.
};

}  // namespace stridewise

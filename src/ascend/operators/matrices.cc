// The matrix products.

#include "ascend/operators/define.h"
#include "ops/elementwise/binary.h"
#include "ops/matmul/plan.h"

namespace stridewise::ascend::operators {
namespace {

void add_product(Call& call, const Operand& left, const Operand& right,
                 const std::optional<Operand>& addend, const MatMulOptions& options,
                 const Operand& result) {
  DType common = promoted_type(promoted_type(left.dtype, right.dtype), result.dtype);
  common = promoted_type(common, addend ? addend->dtype : common);

  // Narrow integers wrap as int32 does. A 16-bit product would be rounded before it is scaled.
  if (!is_floating_point(common) && element_bits(common) < 32) {
    common = DType::int32;
  } else if (is_floating_point(common) && (addend || element_bits(common) < 16)) {
    common = promoted_type(common, DType::float32);
  }

  std::optional<Operand> c;
  if (addend) {
    addend->broadcast_to(result.shape);
    if (options.beta == 0) {
      call.leave_alone(*addend);
    } else {
      c = call.input_as(common, *addend);
    }
  }
  const Operand a = call.input_as(common, left);
  const Operand b = call.input_as(common, right);
  const MatMulSpecs specs = {a, b, c};
  if (result.expect_shape(matmul_shape(specs, options)).is_empty()) {
    return;
  }

  const Operand out = call.output_as(common, result);
  call.add_plan(MatMulPlan(specs, out, options), {a, b, c}, {out});
}

}  // namespace

OPERATOR(Matmul, (input, self), (input, mat2), (output, out), (cube_math, cube_math_type)) {
  add_product(call, self, mat2, std::nullopt, {}, out);
}

OPERATOR(Mm, (input, self), (input, mat2), (output, out), (cube_math, cube_math_type)) {
  add_product(call, self.expect_rank(2, 2), mat2.expect_rank(2, 2), std::nullopt, {}, out);
}

OPERATOR(BatchMatMul, (input, self), (input, mat2), (output, out), (cube_math, cube_math_type)) {
  add_product(call, self.expect_rank(3, 3), mat2.expect_rank(3, 3), std::nullopt, {}, out);
}

OPERATOR(Addmm, (input, self), (input, mat1), (input, mat2), (scalar, beta), (scalar, alpha),
         (output, out), (cube_math, cube_math_type)) {
  add_product(call, mat1.expect_rank(2, 2), mat2.expect_rank(2, 2), self,
              {.alpha = alpha.as<double>(), .beta = beta.as<double>()}, out);
}

OPERATOR(Gemm, (input, a), (input, b), (input, c), (value<float>, alpha), (value<float>, beta),
         (value<int64_t>, transpose_a), (value<int64_t>, transpose_b), (output, out),
         (cube_math, cube_math_type)) {
  add_product(call, a.expect_rank(2, 2), b.expect_rank(2, 2), c,
              {transpose_a != 0, transpose_b != 0, alpha, beta}, out);
}

}  // namespace stridewise::ascend::operators

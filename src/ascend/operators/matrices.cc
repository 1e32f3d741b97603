// The matrix products.

#include "ascend/operators/define.h"
#include "ops/elementwise/binary.h"
#include "ops/matmul/codes.h"
#include "ops/matmul/plan.h"
#include "ops/matmul/triangular.h"

namespace stridewise::ascend::operators {
namespace {

void add_product(Call& call, const Operand& left, const Operand& right,
                 const OptionalOperand& addend, MatMulOptions options, const Operand& result) {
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
    addend->spread_to(result.shape);
    if (options.beta == 0) {
      call.leave_alone(*addend);
    } else {
      c = call.input_as(common, *addend);
    }
  }
  const Operand a = call.input_as(common, left);
  options.widens_b = common == DType::float32 && is_half(right.dtype);
  const Operand b = options.widens_b ? right : call.input_as(common, right);
  const MatMulSpecs specs = {a, b, c};
  if (result.expect_shape(matmul_shape(specs, options)).size() == 0) {
    return;
  }

  const Operand out = call.output_as(common, result);
  call.add_step(MatMulPlan(specs, out, options), {a, b, c}, {out});
}

}  // namespace

OPERATOR(Matmul, (input, self), (matrix, mat2), (output, out), (cube_math, cube_math_type)) {
  add_product(call, self, mat2, std::nullopt, {}, out);
}

OPERATOR(Mm, (input, self), (matrix, mat2), (output, out), (cube_math, cube_math_type)) {
  add_product(call, self.expect_rank(2, 2), mat2.expect_rank(2, 2), std::nullopt, {}, out);
}

OPERATOR(BatchMatMul, (input, self), (matrix, mat2), (output, out), (cube_math, cube_math_type)) {
  add_product(call, self.expect_rank(3, 3), mat2.expect_rank(3, 3), std::nullopt, {}, out);
}

OPERATOR(Addmm, (input, self), (input, mat1), (matrix, mat2), (scalar, beta), (scalar, alpha),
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

OPERATOR(Mv, (input, self), (input, vec), (output, out), (cube_math, cube_math_type)) {
  // With the matrix on the right, a narrow one is widened a block at a time.
  add_product(call, vec.expect_rank(1, 1), self.expect_rank(2, 2), std::nullopt,
              {.transpose_b = true}, out);
}

OPERATOR(Ger, (input, self), (input, vec2), (output, out)) {
  const Placeholder column = self.expect_rank(1, 1).reshape({self.size(), 1});
  out.expect_shape({self.size(), vec2.expect_rank(1, 1).size()});
  call.add_map(
      plan_mixed(Binary::multiply, promoted_type(self.dtype, vec2.dtype), column, vec2, out), out,
      column, vec2);
}

OPERATOR(TriangularSolve, (input, b), (input, a), (value<bool>, upper), (value<bool>, transpose),
         (value<bool>, unitriangular), (output, x), (output, m)) {
  Dims order = all_axes(a.expect_rank(2, max_rank).rank());
  if (transpose) {
    std::reverse(order.end() - 2, order.end());
  }
  call.set(x.expect_floats(),
           solve_triangular(call, a.permute(order), b, {upper != transpose, unitriangular}));
  call.copy(m, a.spread_to(m.shape));
}

OPERATOR(WeightQuantBatchMatmulV2, (input, x), (matrix, weight), (input, antiquant_scale),
         (optional_input, antiquant_offset), (absent, quant_scale), (absent, quant_offset),
         (optional_input, bias), (value<int>, antiquant_group_size), (output, y)) {
  call.set(
      y.expect_floats(),
      multiply_by_codes(call, x.expect_rank(2, 2),
                        {weight, antiquant_scale, antiquant_offset, antiquant_group_size}, bias));
}

// The weights stay as they lie, and `matrix` takes the blocked format as a label. Clients launch
// this on a stream that they never wait for.
OPERATOR(TransMatmulWeight, (in_place, weight)) {
  call.leave_alone(weight.expect_rank(2, max_rank));
  call.do_nothing();
}

}  // namespace stridewise::ascend::operators

aclnnStatus aclnnCalculateMatmulWeightSizeV2(const aclIntArray* shape, aclDataType /*type*/,
                                             uint64_t* size) {
  using namespace stridewise;
  return ascend::guard_aclnn(__func__, [&] {
    constexpr int64_t block = 16;
    if (const size_t rank = ascend::required(shape, "shape").size(); rank < 2 || rank > max_rank) {
      fail("shape must have 2 to ", max_rank, " entries, got ", rank);
    }
    Dims blocks(shape->begin(), shape->end());
    element_count(blocks);
    for (int64_t& length : std::span(blocks).last(2)) {
      length = length / block + (length % block != 0 ? 1 : 0);
    }
    ascend::required(size, "size") = element_count({element_count(blocks), block, block});
  });
}

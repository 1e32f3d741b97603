#include "ops/matmul/codes.h"

#include "core/arithmetic.h"
#include "core/fail.h"

namespace stridewise {

Placeholder multiply_by_codes(Composer& composer, const Placeholder& x, const GroupedCodes& weights,
                              const OptionalPlaceholder& bias) {
  const Placeholder& codes = weights.codes;
  if (codes.rank() != 2 || (codes.dtype != DType::int8 && codes.dtype != DType::int4)) {
    fail("the weights must be a matrix of int8 or int4, got ", codes.dtype, codes.shape);
  }
  if (weights.group_size < 0) {
    fail("the size of a group must not be negative, got ", weights.group_size);
  }
  const int64_t size =
      weights.group_size > 0 ? weights.group_size : std::max<int64_t>(codes.shape[0], 1);
  const Dims per_group = {weights.group_size > 0 ? divide_up(codes.shape[0], size) : 1,
                          codes.shape[1]};
  const auto spread = [&](const Placeholder& terms, std::string_view name) {
    real_type(terms, name);
    return with_context(name, [&] { return terms.broadcast_to(per_group); });
  };
  const Placeholder scales = spread(weights.scales, "the scales");
  const OptionalPlaceholder offsets =
      weights.offsets ? OptionalPlaceholder(spread(*weights.offsets, "the offsets")) : std::nullopt;

  real_type(x, "x");
  const Placeholder a = composer.as_type(x, DType::float32);
  const OptionalPlaceholder c =
      bias ? OptionalPlaceholder(composer.as_type(*bias, DType::float32)) : std::nullopt;
  const MatMulSpecs specs = {
      .a = a, .b = codes, .c = c, .groups = CodeGroups{size, scales, offsets}};
  const MatMulOptions options = {.widens_b = true};
  const Dims shape = matmul_shape(specs, options);
  if (codes.size() == 0 || a.size() == 0) {
    return c ? c->broadcast_to(shape) : composer.zeros(DType::float32, shape);
  }

  const Placeholder y = composer.temporary(DType::float32, shape);
  composer.add_step(MatMulPlan(specs, y, options), {a, codes, c, scales, offsets}, {y});
  return y;
}

}  // namespace stridewise

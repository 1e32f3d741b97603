#include "ops/sequence/gated_unit.h"

namespace stridewise {

GatedUnit gated_unit(Composer& composer, const Unary& gate, const Placeholder& a,
                     const Placeholder& b) {
  expect_shape(b, a.shape, "b");
  expect_type_of(a, b, "b");
  const DType dtype = real_type(a, "a");
  const Placeholder opened = composer.unary(gate, composer.as_type(a, dtype));
  return {composer.binary(Binary::multiply, opened, composer.as_type(b, dtype)), opened};
}

}  // namespace stridewise

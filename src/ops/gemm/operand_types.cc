#include "ops/gemm/operand_types.h"

#include "core/check.h"
#include "core/dtype.h"
#include "kernels/gemm/integer.h"
#include "kernels/map/convert.h"

namespace stridewise {

bool OperandConversion::widens() const {
  return element_bytes(to) > element_bytes(from);
}

int32_t OperandConversion::remaining_zero_point() const {
  if (to == DType::int16) {
    return 0;
  }
  return zero_point + (to == from ? 0 : to == DType::uint8 ? 128 : -128);
}

void OperandConversion::apply(const std::byte* source, std::byte* destination, int64_t count,
                              Isa isa) const {
  STRIDEWISE_DCHECK(widens() == (source != destination));
  if (to == from) {
    return;
  }

  const auto& convert = kernels::table<kernels::ConvertKernels>(isa);
  if (to == DType::float32) {
    convert.widen(from, source, reinterpret_cast<float*>(destination), count);
  } else if (to == DType::int16) {
    convert.center_to_int16(from, source, zero_point, reinterpret_cast<int16_t*>(destination),
                            count);
  } else {
    kernels::table<kernels::IntegerGemmKernels>(isa).flip_signs(destination, count);
  }
}

}  // namespace stridewise

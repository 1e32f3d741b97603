#include "ops/gemm/operand_types.h"

#include "core/check.h"
#include "core/dtype.h"
#include "kernels/gemm/integer.h"
#include "kernels/map/convert.h"
#include "runtime/dot_products.h"

namespace stridewise {

bool OperandConversion::changes_width() const {
  return element_bytes(to) != element_bytes(from);
}

int32_t OperandConversion::remaining_zero_point() const {
  if (to == DType::int16) {
    return 0;
  }
  return zero_point + (to == from ? 0 : to == DType::uint8 ? 128 : -128);
}

void OperandConversion::apply(const std::byte* source, std::byte* destination, int64_t count,
                              Isa isa) const {
  STRIDEWISE_DCHECK(changes_width() == (source != destination));
  if (to == from) {
    return;
  }

  const auto& convert = kernels::table<kernels::ConvertKernels>(isa);
  if (to == DType::float32) {
    convert.widen(from, source, reinterpret_cast<float*>(destination), count);
  } else if (to == DType::bfloat16) {
    constexpr int64_t start = 0;
    round_lines({source, &start, destination, &start, 1, count, count / 2}, isa);
  } else if (to == DType::int16) {
    convert.center_to_int16(from, source, zero_point, reinterpret_cast<int16_t*>(destination),
                            count);
  } else {
    kernels::table<kernels::IntegerGemmKernels>(isa).flip_signs(destination, count);
  }
}

void round_lines(const kernels::RoundedLines& lines, Isa isa) {
  const auto& convert = kernels::table<kernels::ConvertKernels>(isa);
  (has_bfloat16_products(isa) ? convert.round_lines_natively : convert.round_lines)(lines);
}

}  // namespace stridewise

#include "ops/gemm/tiny_numbers.h"

#include "kernels/map/convert.h"
#include "stridewise/copy.h"

namespace stridewise {

bool has_tiny_numbers(const std::byte* elements, int64_t count, Isa isa) {
  constexpr uint16_t least_bits = (127 - 55) << 7;
  return kernels::table<kernels::ConvertKernels>(isa).has_small_halves(elements, count, least_bits);
}

Tininess::Tininess(const View& weights, Format format)
    : holds(has_tiny_numbers(copy(weights).storage().data(), weights.size(), format.isa)) {}

}  // namespace stridewise

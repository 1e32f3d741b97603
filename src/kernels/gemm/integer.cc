#include "kernels/gemm/integer.h"

#include "kernels/depthwise/integer.h"
#include "kernels/depthwise/nibbles.h"
#include "kernels/gemm/integer_dense.h"
#include "kernels/gemm/integer_short.h"
#include "kernels/gemm/integer_sparse.h"

namespace stridewise::kernels {
namespace {

constexpr IntegerKernelSet plain_kernels = {
    .across_filters = {across_filters<add_pairs>, DType::int16, DType::int16},
    .across_filters_wide = {across_filters<add_pairs>, DType::int16, DType::int16},
    .across_pixels = {across_pixels<WidenedQuads, 1>, DType::uint8, DType::int16},
    .across_even_pixels = {across_pixels<WidenedQuads, 2>, DType::uint8, DType::int16},
    .across_channels = {plain_across_channels, DType::uint8, DType::int16},
};

#if defined(STRIDEWISE_DOT_PRODUCTS)
constexpr DType quad_dtype = quads_are_signed ? DType::int8 : DType::uint8;
constexpr IntegerKernelSet dot_kernels = {
    .across_filters = {across_filters<dot_quads>, quad_dtype, DType::int8},
    .across_filters_wide = {across_filters<dot_pairs>, DType::int16, DType::int16},
    .across_pixels = {across_pixels<DotQuads, 1>, quad_dtype, DType::int8},
    .across_even_pixels = {across_pixels<DotQuads, 2>, quad_dtype, DType::int8},
    .across_channels = {across_channels<DotQuads>, quad_dtype, DType::int8},
    .across_groups = {across_groups, quad_dtype, DType::int8},
    .skipping = skipping_quads,
};
#else
constexpr IntegerKernelSet dot_kernels = {};
#endif

#if HWY_ARCH_X86
constexpr IntegerKernelSet small_kernels = {
    .across_filters = {across_filters<add_small_quads>, DType::uint8, DType::int8}};
#else
constexpr IntegerKernelSet small_kernels = {};
#endif

void flip_signs(std::byte* elements, int64_t count) {
  for (int64_t start = 0; start < count; start += vector_bytes) {
    store_bytes(hn::Xor(load_bytes(uint8s, elements + start), hn::Set(uint8s, 0x80)), uint8s,
                elements + start);
  }
}

}  // namespace

template <>
const IntegerGemmKernels& IntegerGemmKernels::compiled_for<this_isa>() {
  static constexpr IntegerGemmKernels table = {
      .lanes = word_lanes,
      .max_filters = panel_vectors * word_lanes,
      .plain = plain_kernels,
      .dot = dot_kernels,
      .small = small_kernels,
      .short_sums = {.across_filters = short_sums_kernel, .skipping = skipping_pairs},
      .flip_signs = kernels::flip_signs,
  };
  return table;
}

}  // namespace stridewise::kernels

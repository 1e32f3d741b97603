#include "kernels/gemm/float64.h"

#include "kernels/simd/tiles.h"

namespace stridewise::kernels {
namespace {

constexpr int double_vectors = 2;
constexpr int double_rows = 6;

template <int Rows, int Vectors>
HWY_NOINLINE void doubles_tile(const DoublePanel& panel, int64_t first_line) {
  const double* lines[Rows];
  repeat<Rows>([&](int row) STRIDEWISE_INLINE {
    lines[row] = pinned(panel.input + panel.line_offsets[first_line + row]);
  });
  Doubles sums[Rows * Vectors];
  repeat<Rows * Vectors>([&](int index) STRIDEWISE_INLINE { sums[index] = hn::Zero(doubles); });

  const double* weights = panel.weights;
  for_each_step<false>(panel.depth_offsets, panel.depth, [&](int64_t offset) STRIDEWISE_INLINE {
    repeat<Rows * Vectors>([&](int index) STRIDEWISE_INLINE {
      sums[index] =
          hn::MulAdd(hn::Set(doubles, lines[index / Vectors][offset]),
                     hn::LoadU(doubles, weights + index % Vectors * double_lanes), sums[index]);
    });
    weights += Vectors * double_lanes;
  });

  repeat<Rows * Vectors>([&](int index) STRIDEWISE_INLINE {
    double* const place = panel.sums + panel.sum_offsets[first_line + index / Vectors] +
                          index % Vectors * double_lanes;
    hn::StoreU(hn::Add(hn::LoadU(doubles, place), sums[index]), doubles, place);
  });
}

void multiply_doubles(const DoublePanel& panel) {
  with_constant<double_vectors>((panel.columns + double_lanes - 1) / double_lanes,
                                [&](auto vectors) {
                                  int64_t line = 0;
                                  for (; line + double_rows <= panel.lines; line += double_rows) {
                                    doubles_tile<double_rows, vectors>(panel, line);
                                  }
                                  for (; line < panel.lines; ++line) {
                                    doubles_tile<1, vectors>(panel, line);
                                  }
                                });
}

}  // namespace

template <>
const DoubleKernels& DoubleKernels::compiled_for<this_isa>() {
  static constexpr DoubleKernels table = {double_lanes, double_vectors * double_lanes,
                                          multiply_doubles};
  return table;
}

}  // namespace stridewise::kernels

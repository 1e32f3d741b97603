#include "ops/conv/tiling/moves.h"

#include <algorithm>
#include <cmath>

namespace stridewise {
namespace {

// The copy kernels transpose squares with sides of 16 bytes, or pixels of three channels.
constexpr int64_t square_bytes = 16;

// A float32 takes a twelfth of a transposed vector, and a narrower element more shuffles per byte.
double shuffle_cycles(const Rates& rates, int64_t element_bytes) {
  return rates.transposed_vector / 12 * std::sqrt(static_cast<double>(element_bytes) / 4);
}

}  // namespace

double copy_cycles(const Rates& rates, int64_t element_bytes, int64_t run, int64_t step) {
  if (step > 2) {
    return rates.scattered_element;
  }
  const double moving = step == 2 ? shuffle_cycles(rates, element_bytes)
                                  : rates.fetched_byte * static_cast<double>(element_bytes);
  return moving + rates.vector_store / static_cast<double>(run);
}

double transposition_cycles(const Rates& rates, int64_t element_bytes, int64_t pixels,
                            int64_t channels, int64_t step) {
  if (pixels == 1 || channels == 1) {
    return copy_cycles(rates, element_bytes, pixels * channels, step);
  }
  const int64_t side = square_bytes / element_bytes;
  if (pixels < side || (channels < side && channels != 3)) {
    return rates.scattered_element;
  }
  return shuffle_cycles(rates, element_bytes) * static_cast<double>(step) +
         rates.vector_store / static_cast<double>(std::max(channels, side));
}

}  // namespace stridewise

// A layer with a global average pool of its output, as at the start of squeeze-and-excite.
//
// Each of the layer's tasks adds up the rows that it has just written. Any rows that no task had
// whole are added up afterwards, and then the rows' sums are. A row gets the same bits either way,
// so the layer's cut may depend on the thread count.

#pragma once

#include <cstdint>

#include "ops/computation.h"
#include "ops/tensor_spec.h"

namespace stridewise {

class PooledLayer {
 public:
  /// For the layer's output, `[N, C, H, W]`, and the pool's, which starts with `[N, C]`.
  static bool suits(const TensorSpec& map, const TensorSpec& means);

  PooledLayer(Computation layer, const TensorSpec& map, const TensorSpec& means);

  int64_t scratch_bytes() const;

  /// The operands are the layer's, with the means as a second output.
  void run(const Operands& operands) const;

 private:
  // Rows are counted through all the images.
  int64_t rows() const { return map_.shape[0] * map_.shape[2]; }

  const float* row_of(const float* map, int64_t row) const;
  void sum_row(const float* map, int64_t row, int64_t first_channel, int64_t channels,
               float* row_sums) const;
  void average_image(const float* map, int64_t image, const float* row_sums, float* means) const;

  Computation layer_;
  TensorSpec map_;
  int64_t image_stride_;  // Of the means.
  int64_t pitch_;         // Of the rows' sums, which two threads must not write in one cache line.
  int threads_;
};

}  // namespace stridewise

// Correlates an image with one kernel, with the roundings of `scipy.ndimage`.
//
// Those matter because an integer output drops the fraction: whether nine ninths of 100 make 100 or
// 99 depends on the last bit. So every type is summed in float64, in the kernel's row-major order,
// and each product is rounded before it is added.
//
// A task gathers the *window* that one block of outputs reads, borders and all, and widens it to
// float64. It then sums a few *lines* of adjacent outputs at a time, and casts them to the output's
// type.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/axis.h"
#include "ops/conv/tiling/blocks.h"
#include "ops/gemm/stacked_rows.h"
#include "ops/tensor_spec.h"
#include "runtime/worker_scratch.h"

namespace stridewise {

class CorrelationPlan {
 public:
  /// There is an axis for each of the image's, padded to give as many outputs as it has elements.
  /// The image is not empty. `weights` is the whole kernel, row-major.
  CorrelationPlan(const TensorSpec& image, const TensorSpec& out, const PerAxis<Axis>& axes,
                  const std::vector<double>& weights, double fill);

  int64_t scratch_bytes() const { return workers_.bytes(); }

  /// The output overlaps neither itself nor the image.
  void run(const std::byte* image, std::byte* out, std::byte* scratch) const;

 private:
  Dims arrange_axes(const TensorSpec& image, const TensorSpec& out, const PerAxis<Axis>& axes);
  void cut_into_blocks(const Machine& machine);
  void list_taps(const PerAxis<Axis>& axes, const Dims& order, const std::vector<double>& weights);
  void lay_out_scratch();

  Dims window_of(const Dims& outputs) const;
  void gather(const Block& block, const std::byte* image, std::byte* scratch) const;
  void compute(const Block& block, std::byte* out, const std::byte* next_input,
               std::byte* scratch) const;
  kernels::UpcomingRows lines_to_prefetch(const std::byte* block, const Dims& strides, DType dtype,
                                          const Dims& start) const;

  DType image_dtype_;
  DType out_dtype_;
  double fill_;
  Isa isa_ = active_isa();
  int threads_ = 1;

  // These lists all run in the order that `arrange_axes` gives, outermost first.
  PerAxis<Axis> axes_;
  Dims shape_;
  Dims image_strides_;
  Dims out_strides_;
  Dims extents_;
  Dims window_strides_;
  int64_t window_elements_ = 0;

  int line_axis_ = 0;  // A line runs along this axis and through the whole of those after it.
  bool stages_block_ = false;

  std::vector<double> weights_;
  std::vector<int64_t> tap_offsets_;
  StackedRows stack_;

  // A worker's scratch holds the window in float64, and then these.
  int64_t narrow_window_start_ = 0;
  int64_t sums_start_ = 0;
  int64_t block_start_ = 0;
  WorkerScratch workers_;
};

}  // namespace stridewise

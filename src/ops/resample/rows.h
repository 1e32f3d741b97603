// Runs a separable filter one output row at a time. The input rows that it reads are merged into
// one, which stays in the cache while it is filtered along its length. Small windows are quicker
// without that step, and read the input rows directly.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "ops/resample/even_windows.h"
#include "ops/tensor_spec.h"
#include "runtime/worker_scratch.h"

namespace stridewise {

/// The axis along which rows run, which is the last one filtered; -1 if none is. Later axes make up
/// a pixel.
int row_axis(const SeparableFilter& filter);

class RowResampler {
 public:
  /// Whether the tensor's rows lie as the kernels need. Wide pixels may have gaps between them, as
  /// in a part of a concatenation.
  static bool takes(const TensorSpec& tensor, int row_axis);

  /// Neither tensor is empty, and `takes` holds for both. They have one type, which is
  /// `resampler`'s.
  RowResampler(const TensorSpec& x, const TensorSpec& out, SeparableFilter filter,
               const kernels::Resampler& resampler, const Scalar& fill);

  int64_t scratch_bytes() const { return workers_.bytes(); }
  void run(const std::byte* x, std::byte* out, std::byte* scratch) const;

 private:
  class RowMerger;

  void plan_runs(bool is_one_batch);
  void plan_gathers();
  void add_rows(RowMerger& merger, const Dims& index, int axis, const std::byte* source,
                double weight) const;
  void filter_row(const kernels::Rows& rows, std::byte* destination) const;
  void write_rows(int64_t first, int64_t last, const std::byte* x, std::byte* out,
                  std::byte* scratch) const;

  TensorSpec x_;
  TensorSpec out_;
  SeparableFilter filter_;
  kernels::Resampler resampler_;
  uint64_t fill_;
  int64_t element_bytes_;

  int row_axis_;
  int64_t rows_;
  kernels::RowShape input_row_;
  kernels::RowShape output_row_;
  int64_t most_taps_;
  bool merges_first_;
  int threads_;
  WorkerScratch workers_;

  // With these, the scratch row is followed by lines that have margins.
  std::optional<EvenWindows> windows_;
  kernels::RowRun longest_run_ = {};
  std::vector<int64_t> alike_rows_;  // From each index of the axis before the rows', or empty.

  // The row axis's table with an entry per element. Empty unless other pixels are narrow.
  std::vector<int32_t> firsts_;
  std::vector<int32_t> lowest_firsts_;
  std::vector<int32_t> counts_;
  std::vector<float> weights_;
};

}  // namespace stridewise

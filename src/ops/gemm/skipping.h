// Decides, for each chunk of a product's input, whether it has enough zeros to be worth skipping.
// The sums are the same either way, so the decision may depend on how tasks are cut.

#pragma once

#include <cstdint>

#include "kernels/gemm/skipping.h"
#include "runtime/machine.h"

namespace stridewise {

struct SkippedBlock {
  int64_t lines;
  int64_t columns;
  int64_t depth;              ///< Of a pass.
  int64_t run_steps = depth;  ///< As in `Skips`.
};

/// `Panel` is `GemmPanel` or `IntegerPanel`.
template <class Panel>
class ZeroSkipping {
 public:
  using Kernel = kernels::SkippingKernel<Panel>;

  /// It never skips.
  ZeroSkipping() = default;

  /// For blocks of up to this size. Each panel of weights is `width` columns wide and holds
  /// `panel_words`.
  ZeroSkipping(const Kernel& kernel, const SkippedBlock& block, int64_t width, int64_t panel_words,
               const CacheSizes& caches);

  /// Whether a product of this size may ever skip.
  static bool suits(const Kernel& kernel, const SkippedBlock& block);

  /// The columns that a task should have a multiple of, if the product `suits`.
  static int64_t column_granule(const Kernel& kernel, int64_t width);

  /// The share of its usual time that a product which `suits` takes if half of its input is zero.
  static double share_when_rectified(const Kernel& kernel, int64_t columns);

  /// A whole number of cache lines.
  int64_t scratch_bytes() const { return scratch_bytes_; }

  /// How many panels' sums are under way at once.
  int64_t most_panels() const { return most_panels_; }

  /// Lists the steps that `panel` needs, if they are few enough, and returns whether they were.
  /// Otherwise it would take `dense_share` of the time that `break_even` assumes.
  bool prepare(Panel& panel, int64_t columns, int64_t run_steps, std::byte* scratch,
               double dense_share = 1) const;

  /// How many of the `remaining` columns the next call to `run` takes. The last few may be none.
  int64_t next_columns(int64_t remaining) const;

  void run(const Panel& panel) const { kernel_->run(panel); }

 private:
  const Kernel* kernel_ = nullptr;
  int64_t width_ = 0;
  int64_t panel_words_ = 0;
  int64_t most_panels_ = 1;
  int64_t scratch_bytes_ = 0;
};

}  // namespace stridewise

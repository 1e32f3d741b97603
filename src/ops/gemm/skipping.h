// Decides, for each chunk of a product's input, whether it has enough zeros to be worth skipping.
// The sums are the same either way, so the decision may depend on how tasks are cut.

#pragma once

#include <cstdint>

#include "kernels/gemm/float.h"
#include "ops/gemm/panels.h"
#include "runtime/isa.h"

namespace stridewise {

class ZeroSkipping {
 public:
  /// It never skips.
  ZeroSkipping() = default;

  /// For blocks of up to `lines` by `columns`, in passes of `depth` on `across_filters`.
  ZeroSkipping(const PackedPanels& weights, int64_t lines, int64_t columns, int64_t depth, Isa isa);

  int64_t scratch_bytes() const { return scratch_bytes_; }

  /// Lists the steps that `panel` needs, if they are few enough, and returns whether they were.
  bool prepare(kernels::GemmPanel& panel, int64_t columns, std::byte* scratch) const;

  const kernels::SkippingKernel& kernel() const { return *kernel_; }

 private:
  const kernels::SkippingKernel* kernel_ = nullptr;
  int64_t scratch_bytes_ = 0;
};

}  // namespace stridewise

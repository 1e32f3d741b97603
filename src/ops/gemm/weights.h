#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "ops/gemm/packed_forms.h"
#include "stridewise/view.h"

namespace stridewise {

/// A right operand that never changes, and so is packed once for all the plans that use it.
struct GemmWeights {
  GemmWeights(WeightTensor matrix, std::optional<View> biases, std::optional<View> zero_points)
      : b(std::move(matrix)), bias(std::move(biases)), zero_point(std::move(zero_points)) {}

  /// Makes `Packed(*this, format)` on first use.
  template <class Packed>
  std::shared_ptr<const Packed> packed(const typename Packed::Format& format) const {
    return forms.get<Packed>(*this, format);
  }

  /// `[columns, depth]`
  WeightTensor by_column() const { return b.viewed_as(b.layout().permute({1, 0})); }

  WeightTensor b;                  ///< `[depth, columns]`
  std::optional<View> bias;        ///< `[columns]`, for floats.
  std::optional<View> zero_point;  ///< For integers: one, or `[columns]`.
  mutable PackedForms forms{4};
};

}  // namespace stridewise

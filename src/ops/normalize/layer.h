#pragma once

#include <optional>

#include "ops/normalize/rows.h"
#include "ops/reduce/totals.h"

namespace stridewise {

/// A layer normalisation's tensors, or where they lie. The scale and the bias broadcast to x, and
/// the statistics have its shape with the normalised axes collapsed.
template <class T>
struct LayerTensors {
  T x;
  T scale;
  std::optional<T> bias;
  T out;
  std::optional<T> mean = std::nullopt;
  std::optional<T> inverse_deviation = std::nullopt;
};

class LayerNormalizationPlan {
 public:
  /// The axes from `axis` on, which may be none.
  static AxisSet normalized_axes(int64_t axis, int rank) {
    return AxisSet::from(axis == rank ? rank : normalize_axis(axis, rank));
  }

  /// Unless it `centres`, it takes the mean to be 0, and so divides by the root mean square.
  LayerNormalizationPlan(const LayerTensors<TensorSpec>& specs, AxisSet axes, double epsilon,
                         bool centres = true);

  int64_t scratch_bytes() const { return rows_ ? 0 : moments_.scratch_bytes(); }
  void run(const Operands& operands) const;

 private:
  LayerTensors<Place> places_of(const Operands& operands) const;

  double epsilon_;
  bool centres_;
  std::optional<ContiguousRows> rows_;
  RowConverter mean_writer_;
  RowConverter inverse_deviation_writer_;

  // For every other case.
  MomentsPlan moments_;
  MapPlan apply_;
  std::optional<MapPlan> store_mean_;
  std::optional<MapPlan> store_inverse_deviation_;
};

}  // namespace stridewise

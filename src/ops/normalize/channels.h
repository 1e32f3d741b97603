// Normalisations of `[N, C, ...]` tensors that treat each channel in its own way.

#pragma once

#include "ops/elementwise/map.h"
#include "ops/reduce/totals.h"
#include "stridewise/padding.h"

namespace stridewise {

/// What `(x - mean) / sqrt(variance + epsilon) * scale + bias` needs, or where it lies.
template <class T>
struct NormalizationTerms {
  T scale;
  T bias;
  T mean;
  T variance;
};

/// `activation((x - mean) * factor + bias)`, of those four inputs. An activation needs float32.
MapFunction normalizing_function(DType dtype, const Activation& activation = {});

/// Normalises by statistics that are given.
class BatchNormalizationPlan {
 public:
  /// Each of the terms is a list with one entry per channel. A tensor of rank 1 has one channel.
  static BatchNormalizationPlan of_lists(const TensorSpec& x,
                                         const NormalizationTerms<TensorSpec>& lists,
                                         double epsilon, const TensorSpec& out,
                                         const Activation& activation = {});

  /// The terms have the rank of `x` and broadcast to it, and the scale to the variance. An
  /// activation needs float32.
  BatchNormalizationPlan(const TensorSpec& x, const NormalizationTerms<TensorSpec>& terms,
                         double epsilon, const TensorSpec& out, const Activation& activation = {});

  int64_t scratch_bytes() const { return byte_count(factors_.shape, factors_.dtype); }
  void run(Place x, const NormalizationTerms<Place>& terms, Place out, std::byte* scratch) const;
  void run(const Operands& operands) const {
    const std::span<const View> inputs = operands.inputs;
    run(inputs[0], {inputs[1], inputs[2], inputs[3], inputs[4]}, operands.outputs[0],
        operands.scratch);
  }

 private:
  TensorSpec factors_;
  MapPlan find_factors_;
  MapPlan apply_;
};

struct GroupNormalizationOptions {
  /// By default each channel is its own group, which is instance normalisation.
  std::optional<int64_t> groups = std::nullopt;
  double epsilon = 1e-5;
};

/// How many channels each group has. Throws unless all have the same.
int64_t group_size(int64_t channels, std::optional<int64_t> groups);

/// Normalises each group of channels in each image by its own statistics.
class GroupNormalizationPlan {
 public:
  GroupNormalizationPlan(const TensorSpec& x, const TensorSpec& scale, const TensorSpec& bias,
                         const GroupNormalizationOptions& options, const TensorSpec& out,
                         const Activation& activation = {});

  int64_t scratch_bytes() const {
    return add_scratch(moments_.scratch_bytes(), normalize_.scratch_bytes());
  }

  /// Two more outputs may take the means and the variances, as row-major float64 `[N, groups]`.
  void run(const Operands& operands) const;

 private:
  void pool_groups(const MomentsPlan::Results& moments, std::span<const MutableView> kept) const;

  int64_t group_size_;
  MomentsPlan moments_;
  BatchNormalizationPlan normalize_;
};

struct LocalResponseOptions {
  int64_t size = 1;
  float alpha = 1e-4f;
  float beta = 0.75f;
  float bias = 1;
};

/// x / (bias + alpha * the mean square of `size` neighbouring channels)^beta
class LocalResponsePlan {
 public:
  LocalResponsePlan(const TensorSpec& x, const LocalResponseOptions& options,
                    const TensorSpec& out);

  int64_t scratch_bytes() const;
  void run(const Operands& operands) const;

 private:
  Pads pads_;
  TensorSpec padded_;
  TotalsPlan squares_;
  MapPlan damp_;
};

}  // namespace stridewise

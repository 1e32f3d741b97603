// What is made of an operator's constants, once for all the shapes that it is planned for.

#pragma once

#include <limits>

#include "ops/gemm/weights.h"
#include "ops/tensor_spec.h"
#include "runtime/recent_cache.h"

namespace stridewise {

struct ConstantForms {
  /// A view of a constant, and what else its form depends on.
  template <class Variant>
  struct Key {
    const void* data;
    int64_t offset;
    TensorSpec spec;
    Variant variant;

    static Key of(const View& view, const Variant& variant) {
      return {view.storage().data(), view.offset(), TensorSpec::of(view), variant};
    }

    bool operator==(const Key&) const = default;
  };

  using CopyKey = Key<TensorSpec>;
  using MatrixKey = Key<const void*>;  ///< With its bias.

  mutable RecentCache<CopyKey, Tensor> copies{std::numeric_limits<size_t>::max()};
  mutable RecentCache<MatrixKey, GemmWeights> matrices{std::numeric_limits<size_t>::max()};
};

}  // namespace stridewise

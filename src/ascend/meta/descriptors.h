// What the interface's opaque descriptors hold.

#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "aclnn/aclnn_base.h"
#include "ascend/runtime/boundary.h"
#include "stridewise/dims.h"

// NOLINTBEGIN(readability-identifier-naming)
struct aclTensor {
  aclDataType type;
  aclFormat format;
  stridewise::Dims shape;
  stridewise::Dims strides;
  int64_t offset;

  /// Clients fill this in several ways, some of them wrong, so nothing is addressed by it.
  std::vector<int64_t> storage_shape;

  void* data;

  /// The first and last byte that the view reaches, counted from `data`: 0 and -1 if it is empty.
  int64_t lowest = 0;
  int64_t highest = -1;
};

struct aclScalar {
  aclDataType type;
  std::array<std::byte, 16> bytes;
};

struct aclIntArray : std::vector<int64_t> {};
struct aclFloatArray : std::vector<float> {};
struct aclBoolArray : std::vector<bool> {};
struct aclTensorList : std::vector<const aclTensor*> {};
struct aclScalarList : std::vector<const aclScalar*> {};
// NOLINTEND(readability-identifier-naming)

namespace stridewise::ascend {

/// No view reaches further than this from its data pointer, which leaves room to count in bits.
inline constexpr int64_t max_reach_bytes = int64_t{1} << 55;

template <class T>
T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr) {
    fail_with(ACLNN_ERR_PARAM_NULLPTR, name, " must not be null");
  }
  return *pointer;
}

/// Runs the body of one of aclnn's C functions.
inline aclnnStatus guard_aclnn(std::string_view call, FunctionRef<void()> body) noexcept {
  return guard(call, ACLNN_ERR_PARAM_INVALID, body);
}

}  // namespace stridewise::ascend

// An executor is a planned call: work that is ready to run, and the addresses to run it on.
//
// It copies all that it needs, so descriptors may be destroyed as soon as it exists. Each launch
// takes the addresses as they are then, so rebinding never disturbs work that is already queued.

#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ascend/meta/descriptors.h"
#include "ascend/runtime/launch.h"

namespace stridewise::ascend {

struct BoundTensor {
  /// Only ever compared, since the client may have destroyed it.
  const aclTensor* descriptor;

  DeviceRange range;
};

/// One tensor, a list of them, or none where an optional one was left out.
struct TensorParameter {
  Access access;
  std::vector<BoundTensor> members;
};

/// Takes a usable data pointer for each member of each parameter, in order, and the workspace.
using Work = std::function<void(std::span<std::byte* const> data, std::byte* workspace)>;

struct Executor {
  std::vector<TensorParameter> parameters;
  int64_t workspace_bytes = 0;
  std::shared_ptr<const Work> work;  ///< Null if a launch is to queue nothing.
  bool is_repeatable = false;
};

/// The end of phase 1: keeps the executor until it is consumed or destroyed.
STRIDEWISE_API aclOpExecutor* make_handle(Executor executor);

/// Phase 2 of every operator. A launch that fails does not consume the executor.
STRIDEWISE_API aclnnStatus launch_executor(std::string_view call, void* workspace,
                                           uint64_t workspace_size, aclOpExecutor* handle,
                                           aclrtStream stream) noexcept;

}  // namespace stridewise::ascend

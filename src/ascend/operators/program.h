// What a launch runs: a plan of the engine's, over the client's tensors.

#pragma once

#include <span>
#include <vector>

#include "ascend/runtime/launch.h"
#include "ops/computation.h"
#include "ops/tensor_spec.h"

namespace stridewise::ascend::operators {

struct Program {
  struct Argument {
    TensorSpec spec;
    Access access;
    bool is_output;  ///< Of the plan.

    /// Its bytes, counted from the client's data pointer, and its first element among them.
    int64_t start;
    int64_t bytes;
    int64_t offset;
  };

  /// Enough for the plan's scratch, wherever it starts.
  int64_t workspace_bytes() const;

  /// `data` has a pointer for each argument. Without a workspace this allocates one.
  void run(std::span<std::byte* const> data, std::byte* workspace) const;

  std::vector<Argument> arguments;
  Computation plan;

  /// Whether an input may be the very view that is written. Any other input that shares memory
  /// with an output is copied aside first, so results are always those of separate tensors.
  bool works_in_place = false;
};

}  // namespace stridewise::ascend::operators

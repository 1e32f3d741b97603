// What a plan depends on besides its stage.

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/plan/planner.h"
#include "runtime/isa.h"

namespace stridewise::graph {

/// A key that only refers to the inputs, so that finding a plan allocates nothing.
struct PlanQuery {
  PlanQuery(const Stage& its_stage, std::span<const View> its_inputs);

  const Stage& stage;
  std::span<const View> inputs;
  int threads;
  Isa isa;

  /// Rules out most keys without a look at their inputs, which a run has pushed out of the caches.
  uint64_t hash_of_shapes = 0;
};

class PlanKey {
 public:
  explicit PlanKey(const PlanQuery& query);

  bool operator==(const PlanQuery& query) const;

 private:
  struct Input {
    TensorSpec spec;
    std::optional<Tensor> data;  // If planning reads it.
  };

  std::vector<Input> inputs_;
  int threads_;
  Isa isa_;
  uint64_t hash_of_shapes_;
};

}  // namespace stridewise::graph

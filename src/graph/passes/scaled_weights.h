// Scales a layer's weights by a number for each output channel, in a way that can be undone.

#pragma once

#include <span>
#include <vector>

#include "graph/ir/graph.h"

namespace stridewise::graph {

/// Weights as `[groups, repeats, count / groups, run]`, with their `count` output channels spread
/// over the first and third of these axes.
struct ChannelRuns {
  /// Calls `visit(channel, weights)` for each run of row-major float32 weights, in order.
  template <class Visit>
  void for_each(const MutableView& dense, const Visit& visit) const {
    const int64_t group_size = count / groups;
    const int64_t run = dense.size() / (count * repeats);

    auto* weight = static_cast<float*>(dense.data());
    for (int64_t slab = 0; slab < groups * repeats; ++slab) {
      for (int64_t member = 0; member < group_size; ++member, weight += run) {
        visit(slab / repeats * group_size + member, std::span(weight, run));
      }
    }
  }

  int64_t count;
  int64_t groups = 1;
  int64_t repeats = 1;
};

/// The scaled copy of a float32 constant. If that has `weights`, the copy replaces them, at the
/// price of two more bits for each.
Value scaled_weights(const Value& w, const ChannelRuns& runs, std::vector<double> scales);

}  // namespace stridewise::graph

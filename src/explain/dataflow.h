// A network after fusion as a graph to draw: who reads whose results, and who does how much work.

#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "explain/grid.h"
#include "graph/run/preview.h"
#include "stridewise/model.h"

namespace stridewise::explain {

struct Vertex {
  enum class Kind : uint8_t {
    input,
    step,
    unplanned,  ///< Nodes that have no steps until a run tells their shapes.
    output,
  };

  Kind kind = Kind::step;
  std::string name;
  std::string operators{};  ///< As in "Conv+Relu".
  std::string result{};     ///< Its type and shape.

  /// The numbers of the steps that it stands for, which are several once it has been merged.
  std::optional<Interval> steps{};

  /// How many vertices were merged into it, itself included.
  int64_t count = 1;

  /// Whether it lies in the body of an If or a Loop, which may run any number of times.
  bool is_nested = false;

  double operations = 0;
  double bytes = 0;

  /// Earlier vertices.
  std::set<int64_t> sources{};
};

/// Vertices that stand for several runs of the same operators and shapes, one after another.
struct Repeat {
  Interval vertices;
  int64_t times;
};

struct Dataflow {
  std::vector<Vertex> vertices;  ///< In running order.
  std::vector<Repeat> repeats{};
};

/// Steps are numbered as in `joined_plans`.
Dataflow trace_dataflow(const graph::Preview& preview, std::span<const Port> inputs,
                        std::span<const Port> outputs);

/// Brings a long graph down to about `most` vertices, and keeps the sum of its work. It draws
/// repeated blocks once, and if that is not enough, merges neighbours that do little.
Dataflow condensed(Dataflow flow, int64_t most);

}  // namespace stridewise::explain

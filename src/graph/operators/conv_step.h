// How any kind of convolution becomes a step.

#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>

#include "graph/ir/fusion.h"
#include "graph/operators/options.h"
#include "graph/operators/planner.h"
#include "ops/conv/convolution.h"
#include "stridewise/padding.h"

namespace stridewise::graph {

/// A node's own inputs by position, without the data and the weights: bias, scales and zero points.
using Parameters = std::array<std::optional<View>, InputPorts::capacity>;

using MakeLayer =
    std::function<std::shared_ptr<const Convolution>(const WeightTensor&, const Parameters&)>;

/// The only options in which the layers of one node can differ from plan to plan.
struct Border {
  Pads pads;
  PadMode mode = PadMode::constant;
  uint64_t fill = 0;

  bool operator==(const Border&) const = default;
};

struct LayerRecipe {
  Border border;
  MakeLayer make;
};

/// Checks a node and reads its options. It returns nothing if the node has declined a fused Pad.
using ReadRecipe = std::optional<LayerRecipe> (*)(NodePlanner&, const ConvAttributes&);

/// Declines a gate that does not suit the input, and a residual of another shape than the output.
///
/// If all the parameters are constant, plans with the same border share a layer and so its packed
/// weights. Otherwise each run makes its own.
void add_convolution_step(NodePlanner& planner, const ConvAttributes& given, ReadRecipe read);

}  // namespace stridewise::graph

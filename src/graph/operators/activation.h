// Activations with attributes, as both their own nodes and the layers that fuse them read those.

#pragma once

#include "graph/ir/attributes.h"
#include "stridewise/activation.h"

namespace stridewise::graph {

inline Activation read_leaky_relu(const Attributes& attributes) {
  return {Activation::Kind::leaky_relu, attributes.get<float>("alpha", 0.01F)};
}

inline Activation read_hard_sigmoid(const Attributes& attributes) {
  return {Activation::Kind::hard_sigmoid, attributes.get<float>("alpha", 0.2F),
          attributes.get<float>("beta", 0.5F)};
}

}  // namespace stridewise::graph

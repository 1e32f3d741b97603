// Restates a network for the engine, given the tensors that it is fed.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "ascend/ge/lowering/builder.h"
#include "ascend/ge/network.h"
#include "ascend/runtime/product.h"

namespace stridewise::graph_mode {

/// Thrown when translating needs a size or a value that the fed tensors lack. It is no `Error`,
/// since the graph may be sound.
struct Undecided {
  std::string reason;
};

struct Translation {
  struct Input {
    size_t position;  ///< Among the fed tensors.
    ValueId value;
  };

  Builder builder;

  /// One for each of the engine's inputs, in order. A Data node that nothing reads has none.
  std::vector<Input> inputs;

  /// The network's outputs, then one for each of `updated`, and then one for each of `saved`.
  std::vector<ge::TensorDesc> outputs;
  std::vector<std::string> updated;
  std::vector<std::string> saved;
};

/// `fed` has a tensor for each of the network's inputs, and then for each of its variables.
Translation translate(const Network& network, std::span<const ge::Tensor> fed,
                      const ascend::Product& product);

}  // namespace stridewise::graph_mode

// Networks cut images into patches with two Transposes among three Reshapes. The Reshapes merge
// axes only to keep the rank low, and each that does costs a copy. On finer axes one Transpose will
// do. MobileViT's patches of 2 by 2, from `[1, 144, 32, 32]`:
//
//     as written   [2304, 2, 16, 2] -> [2304, 16, 2, 2] -> [1, 144, 256, 4] -> [1, 4, 256, 144]
//     merged       [144, 16, 2, 16, 2] -> [2, 2, 16, 16, 144]

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

#include "graph/ir/structure.h"
#include "graph/operators/options.h"
#include "graph/passes/passes.h"
#include "ops/shape/rules.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

// An axis that no Reshape has cut yet. Its stride is that in a row-major source.
struct Factor {
  int64_t size;
  int64_t stride;
};

using Factors = std::vector<Factor>;

// Reshapes and then transposes. Nothing if an axis of `shape` ends where no factor can be cut.
std::optional<Factors> permuted_factors(Factors factors, const Dims& shape, const Dims& order) {
  std::vector<Factors> axes(shape.size());
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    for (int64_t missing = shape[axis]; missing > 1;) {
      Factor& last = factors.back();
      const int64_t size = std::min(missing, last.size);
      if (std::max(missing, last.size) % size != 0) {
        return std::nullopt;
      }
      axes[axis].insert(axes[axis].begin(), {size, last.stride});
      missing /= size;
      last = {last.size / size, last.stride * size};
      if (last.size == 1) {
        factors.pop_back();
      }
    }
  }
  for (const int64_t axis : order) {
    factors.insert(factors.end(), axes[axis].begin(), axes[axis].end());
  }
  return factors;
}

// The constant sizes that a Reshape lists, of which one may be -1. A 0 would depend on its input.
PartialShape listed_sizes(const Graph& graph, const Node& node) {
  const Tensor* const list = graph.constant(node.inputs[1]);
  if (list == nullptr || list->dtype() != DType::int64 || list->rank() != 1 ||
      list->size() > max_rank) {
    return std::nullopt;
  }
  Dims sizes;
  double count = 1;
  for (int64_t index = 0; index < list->size(); ++index) {
    sizes.push_back(list->at(index).as<int64_t>());
    count *= sizes.back() == -1 ? 1 : std::max<double>(sizes.back(), 0);
  }
  return count > 0 && count < 0x1p60 && std::ranges::count(sizes, -1) < 2 ? PartialShape(sizes)
                                                                          : std::nullopt;
}

bool is_reshape(const Graph& /*graph*/, const Node& node) {
  return node.op == Op::Reshape;
}

// Any other order is for planning to put right or to refuse.
bool is_plain_transpose(const Graph& graph, const Node& node) {
  if (node.op != Op::Transpose) {
    return false;
  }
  const std::optional<Dims>& order = node.options_as<TransposeAttributes>().order;
  const std::optional<int> rank = graph.type(node.inputs[0]).rank();
  return order && rank && std::ranges::is_permutation(*order, all_axes(*rank));
}

using ReshapeChain = std::array<Node*, 5>;

// The shapes after the three Reshapes, if one of them states how many elements there are.
std::optional<std::array<Dims, 3>> shapes_along(const Graph& graph, const ReshapeChain& chain) {
  const auto product = [](const Dims& sizes) {
    return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
  };
  std::array<Dims, 3> shapes;
  int64_t count = 0;
  for (size_t index = 0; index < shapes.size(); ++index) {
    const PartialShape sizes = listed_sizes(graph, *chain[2 * index]);
    if (!sizes) {
      return std::nullopt;
    }
    shapes[index] = *sizes;
    count = std::max(count, product(shapes[index]));
  }
  for (Dims& shape : shapes) {
    std::ranges::replace(shape, -1, count / std::abs(product(shape)));
    if (count < 2 || product(shape) != count) {
      return std::nullopt;
    }
  }
  return shapes;
}

// Returns whether it did.
bool merge_chain(Graph& graph, const ReshapeChain& chain) {
  const auto shapes = shapes_along(graph, chain);
  if (!shapes) {
    return false;
  }
  std::optional<Factors> factors = Factors{{element_count(shapes->front()), 1}};
  for (size_t index = 0; index < 2 && factors; ++index) {
    factors =
        permuted_factors(*factors, (*shapes)[index],
                         chain[2 * index + 1]->options_as<TransposeAttributes>().order.value());
  }
  if (!factors || factors->size() > max_rank) {
    return false;
  }

  Dims source = Dims::repeated(static_cast<int>(factors->size()), 0);
  Dims order;
  for (const Factor& factor : *factors) {
    order.push_back(std::ranges::count_if(
        *factors, [&](const Factor& other) { return other.stride > factor.stride; }));
    source[static_cast<int>(order.back())] = factor.size;
  }

  const View list = View::from_pointer(source.begin(), DType::int64, source.size());
  chain[2]->inputs = {chain[0]->inputs[0], graph.add_value("", copy(list))};
  chain[3]->options = TransposeAttributes{order};
  graph.values[chain[2]->outputs[0]].type.shape = source;
  graph.values[chain[3]->outputs[0]].type.shape = permuted(source, order);
  return true;
}

}  // namespace

void merge_permutations(Graph& graph) {
  const std::vector<int> readers = count_readers(graph);
  std::vector<Node*> producers(graph.values.size());
  bool has_merged = false;

  for (Node& last : graph.nodes) {
    if (last.outputs.size() != 1) {
      continue;
    }
    producers[last.outputs[0]] = &last;

    // Reshapes and Transposes take turns.
    ReshapeChain chain = {};
    Node* node = &last;
    for (int link = 4; link >= 0 && node != nullptr; --link) {
      if (node->fusion || !(link % 2 == 0 ? is_reshape : is_plain_transpose)(graph, *node)) {
        break;
      }
      chain[link] = node;
      node = readers[node->inputs[0]] == 1 ? producers[node->inputs[0]] : nullptr;
    }
    has_merged |= chain[0] != nullptr && merge_chain(graph, chain);
  }
  if (has_merged) {
    drop_unused(graph);
  }
}

}  // namespace stridewise::graph

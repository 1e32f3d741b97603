// MixNet, and the CSP blocks of many detectors, join the outputs of several layers before they
// normalise and activate them. That takes a pass over the whole, which each layer can spare by
// doing its own share:
//
//     Relu(BatchNormalization(Concat(a, b)))  =  Concat(Relu(BatchNormalization(a)), ...)

#include <algorithm>
#include <map>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "graph/ir/structure.h"
#include "graph/operators/row.h"
#include "graph/passes/channel_maps.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

class Distributor {
 public:
  explicit Distributor(Graph& graph) : graph_(graph), readers_(count_readers(graph)) {}

  void distribute_all() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      const auto joint = joints_.find(node.input(0));
      if (joint != joints_.end() && distributes(node, joint->second)) {
        distribute(node, joint->second);
        continue;
      }

      if (node.op == Op::Conv) {
        note_layer(node);
      } else if (node.op == Op::Concat && joins_layers(node)) {
        note_joint(node);
      }
      graph_.nodes.push_back(std::move(node));
    }
  }

 private:
  void note_layer(const Node& layer) {
    const TensorType& type = graph_.type(layer.outputs[0]);
    if (graph_.constant(input_of(layer, Role::weights)) != nullptr &&
        readers_[layer.outputs[0]] == 1 && type.dtype == DType::float32 && type.rank() >= 3 &&
        (*type.shape)[1] != unknown_size) {
      channels_[layer.outputs[0]] = (*type.shape)[1];
    }
  }

  void note_joint(const Node& concat) {
    if (readers_[concat.outputs[0]] == 1) {
      joints_.emplace(concat.outputs[0], concat);
    }
  }

  bool joins_layers(const Node& concat) const {
    const int64_t axis = concat.options_as<AxisOption>().axis;
    return std::ranges::all_of(concat.inputs, [&](ValueId part) {
      return channels_.contains(part) &&
             (axis == 1 || axis == 1 - graph_.type(part).rank().value());
    });
  }

  bool distributes(const Node& node, const Node& concat) const {
    if (node.op != Op::BatchNormalization) {
      return activation_of(graph_, node).has_value();
    }
    const int64_t channels =
        std::accumulate(concat.inputs.begin(), concat.inputs.end(), int64_t{0},
                        [&](int64_t sum, ValueId part) { return sum + channels_.at(part); });
    return !normalization_map(graph_, node, channels, 1).empty();
  }

  void distribute(const Node& node, Node concat) {
    const bool normalizes = node.op == Op::BatchNormalization;
    int64_t first = 0;
    for (ValueId& part : concat.inputs) {
      const int64_t count = channels_.at(part);
      Node share = node;
      share.inputs[0] = part;
      for (ValueId& list : std::span(share.inputs).subspan(1, normalizes ? 4 : 0)) {
        list = graph_.add_value("", copy(graph_.constant(list)->slice(0, {first, first + count})));
      }
      part = append_copy(graph_, std::move(share));
      channels_[part] = count;
      first += count;
    }

    concat.outputs = node.outputs;
    if (normalizes) {
      note_joint(concat);
    }
    graph_.nodes.push_back(std::move(concat));
  }

  Graph& graph_;
  std::vector<int> readers_;

  // The outputs of layers that can still take more work, and the Concats of those. Each value has
  // one reader.
  std::map<ValueId, int64_t> channels_;
  std::map<ValueId, Node> joints_;
};

}  // namespace

void distribute_over_concats(Graph& graph) {
  Distributor(graph).distribute_all();
  drop_unused(graph);
}

}  // namespace stridewise::graph

// The neck of a YOLO enlarges a coarse map, joins it to a fine one, and mixes their channels in a
// pointwise layer. Mixing and enlarging are both linear, and work on different axes, so the coarse
// map can be mixed first. At twice the size that takes a quarter of its products:
//
//     Conv(Concat(Resize(a), b), [A B])  =  Conv(b, B) + Resize(Conv(a, A))

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "graph/ir/fusion.h"
#include "graph/ir/structure.h"
#include "graph/operators/options.h"
#include "graph/operators/row.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "ops/resample/resize.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

// Fewer save less than enlarging and adding the layer's outputs takes.
constexpr int64_t fewest_coarse_channels = 32;

// Whether a Resize at least doubles the pixels of each channel of an image, and does nothing else.
bool enlarges_maps(const Graph& graph, const Node& resize) {
  const auto& options = resize.options_as<ResizeOptions>();
  const Tensor* given = graph.constant(resize.input(2));
  if (given == nullptr || given->dtype() != DType::float32 || given->shape() != Dims{4} ||
      resize.input(3) != no_value || !options.axes.empty() ||
      options.coordinates == Coordinates::crop) {
    return false;
  }
  const Floats scales = to_vector<float>(*given);
  return scales[0] == 1 && scales[1] == 1 && scales[2] * scales[3] >= 2;
}

bool joins_channels(const Node& concat) {
  const int64_t axis = concat.options_as<AxisOption>().axis;
  return axis == 1 || axis == -3;
}

std::optional<int64_t> channels_of(const Graph& graph, ValueId image) {
  const TensorType& type = graph.type(image);
  const bool is_known =
      type.dtype == DType::float32 && type.rank() == 4 && (*type.shape)[1] != unknown_size;
  return is_known ? std::optional((*type.shape)[1]) : std::nullopt;
}

class Splitter {
 public:
  explicit Splitter(Graph& graph) : graph_(graph), producers_(graph.values.size()) {}

  void split_all() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      if (const std::optional<Site> site = find_site(node)) {
        add_split(node, *site);
      } else if (node.op == Op::Concat || node.op == Op::Resize) {
        // Later sites read the original, which stays put while the graph's list grows.
        producers_[node.outputs[0]] = &node;
        graph_.nodes.push_back(node);
      } else {
        graph_.nodes.push_back(std::move(node));
      }
    }
  }

 private:
  struct Site {
    const Node* concat;
    const Node* resize = nullptr;
    int port = 0;  // Of the Concat.

    // The layer's input channels that come through the Resize.
    int64_t first = 0;
    int64_t end = 0;
  };

  const Node* producer(ValueId value, Op op) const {
    const Node* node = producers_[value];
    return node != nullptr && node->op == op ? node : nullptr;
  }

  std::optional<Site> find_site(const Node& conv) const {
    const Node* concat = conv.op == Op::Conv ? producer(conv.inputs[0], Op::Concat) : nullptr;
    if (concat == nullptr || !joins_channels(*concat)) {
      return std::nullopt;
    }
    const auto& given = conv.options_as<ConvAttributes>();
    const ValueId w = input_of(conv, Role::weights);
    if (graph_.constant(w) == nullptr || given.groups != 1 ||
        !is_pointwise(given, graph_.type(w))) {
      return std::nullopt;
    }

    Site site = {concat};
    int64_t total = 0;
    for (int port = 0; port < std::ssize(concat->inputs); ++port) {
      const Node* resize = producer(concat->inputs[port], Op::Resize);
      const bool enlarges = resize != nullptr && enlarges_maps(graph_, *resize);
      const auto channels =
          channels_of(graph_, enlarges ? resize->inputs[0] : concat->inputs[port]);
      if (!channels) {
        return std::nullopt;
      }
      if (enlarges && *channels > site.end - site.first) {
        site = {concat, resize, port, total, total + *channels};
      }
      total += *channels;
    }
    const int64_t coarse = site.end - site.first;
    const bool gains = coarse >= fewest_coarse_channels && coarse < total;
    return gains && channels_of(graph_, w) == total ? std::optional(site) : std::nullopt;
  }

  void add_split(const Node& conv, const Site& site) {
    const Tensor w = *graph_.constant(input_of(conv, Role::weights));
    Dims shape = w.shape();
    shape[1] -= site.end - site.first;
    const Tensor rest = Tensor::empty(shape);
    copy_into(rest.slice(1, {0, site.first}), w.slice(1, {0, site.first}));
    copy_into(rest.slice(1, {site.first}), w.slice(1, {site.end}));

    Node coarse = conv;
    coarse.inputs = {site.resize->inputs[0],
                     graph_.add_value("", copy(w.slice(1, {site.first, site.end})))};
    coarse.fusion = nullptr;
    Node resize = *site.resize;
    resize.inputs[0] = append_copy(graph_, std::move(coarse));

    Node others = *site.concat;
    others.inputs.erase(others.inputs.begin() + site.port);
    Node fine = conv;
    fine.inputs[0] =
        others.inputs.size() == 1 ? others.inputs[0] : append_copy(graph_, std::move(others));
    set_input(fine, Role::weights, graph_.add_value("", rest));
    const ValueId enlarged = append_copy(graph_, std::move(resize));
    set_input(fine, Role::residual, enlarged);

    // The layer declines its residual only if the maps differ in size. An Add might broadcast them,
    // so the Concat stays behind to refuse that.
    Node refusal = *site.concat;
    refusal.inputs = {enlarged, fine.inputs[0]};
    fine.fusion = std::make_shared<const Fusion>(
        Fusion{concatenate(label_of(conv), "+Add"), {std::move(refusal)}});
    graph_.nodes.push_back(std::move(fine));
  }

  Graph& graph_;
  std::vector<const Node*> producers_;
};

}  // namespace

void convolve_before_resizing(Graph& graph) {
  Splitter(graph).split_all();
  drop_unused(graph);
}

}  // namespace stridewise::graph

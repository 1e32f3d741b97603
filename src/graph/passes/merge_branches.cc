// RepVGG, MobileOne and their like add up several convolutions of one input, and that input itself.
// The sum is one convolution, if the smaller windows lie within the largest:
//
//     a b c                     a    b    c
//     d e f  +  j  +  1   =     d  e+j+1  f
//     g h i                     g    h    i

#include <cmath>

#include "core/shape.h"
#include "graph/ir/structure.h"
#include "graph/operators/options.h"
#include "graph/passes/channel_maps.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

struct Branch {
  Tensor w;
  Floats bias;
  int64_t groups;
  Integers strides;
  Integers dilations;
  Integers pads;
};

// Nothing for a node that is faulty, since planning must still find that.
std::optional<Branch> branch_of(const Graph& graph, const Node& conv) {
  const auto& given = conv.options_as<ConvAttributes>();
  const Tensor* w = graph.constant(input_of(conv, Role::weights));
  if (w == nullptr || w->dtype() != DType::float32 || w->rank() < 3 || w->size() == 0 ||
      given.auto_pad != AutoPad::none || given.groups < 1 || w->shape()[0] % given.groups != 0) {
    return std::nullopt;
  }
  const Integers kernel(w->shape().begin() + 2, w->shape().end());
  const size_t axes = kernel.size();
  const std::optional<Floats> bias = bias_of(graph, conv, w->shape()[0]);
  Branch branch = {*w,
                   bias.value_or(Floats()),
                   given.groups,
                   given.strides.value_or(Integers(axes, 1)),
                   given.dilations.value_or(Integers(axes, 1)),
                   given.pads.value_or(Integers(2 * axes))};
  const auto are_from = [](int64_t least, const Integers& list, size_t count) {
    const auto is_usual = [=](int64_t entry) { return entry >= least && entry <= INT32_MAX; };
    return list.size() == count && std::ranges::all_of(list, is_usual);
  };
  const bool is_sound = bias && given.kernel_shape.value_or(kernel) == kernel &&
                        are_from(1, branch.strides, axes) && are_from(1, branch.dilations, axes) &&
                        are_from(0, branch.pads, 2 * axes);
  return is_sound ? std::optional(std::move(branch)) : std::nullopt;
}

// A map of each channel, as a pointwise layer with the groups of `host`.
std::optional<Branch> diagonal_branch(const Branch& host, const std::vector<Affine>& map) {
  const int64_t channels = host.w.shape()[1];
  if (std::ssize(map) != host.groups * channels) {
    return std::nullopt;
  }
  Dims shape = host.w.shape();
  std::fill(shape.begin() + 2, shape.end(), 1);
  const Integers ones(host.strides.size(), 1);
  Branch branch = {Tensor::full(shape, 0), {}, host.groups, ones, ones, Integers(host.pads.size())};
  for (int64_t filter = 0; filter < std::ssize(map); ++filter) {
    static_cast<float*>(branch.w.data())[filter * channels + filter % channels] =
        static_cast<float>(map[filter].scale);
    branch.bias.push_back(static_cast<float>(map[filter].shift));
  }
  return branch;
}

// The tap of `host` that reads what the first of `guest` does, for every output of any input.
std::optional<Dims> place_within(const Branch& host, const Branch& guest) {
  const Dims& outer = host.w.shape();
  const Dims& inner = guest.w.shape();
  if (host.strides != guest.strides || host.groups != guest.groups || outer[0] != inner[0] ||
      outer[1] != inner[1]) {
    return std::nullopt;
  }

  Dims place = {0, 0};
  for (int axis = 0, axes = outer.size() - 2; axis < axes; ++axis) {
    const int64_t dilation = host.dilations[axis];
    const int64_t before = host.pads[axis] - guest.pads[axis];
    const int64_t after = host.pads[axes + axis] - guest.pads[axes + axis];
    if (before < 0 || after < 0 || before % dilation != 0 || after % dilation != 0 ||
        (before + after) / dilation != outer[axis + 2] - inner[axis + 2] ||
        (inner[axis + 2] > 1 && guest.dilations[axis] != dilation)) {
      return std::nullopt;
    }
    place.push_back(before / dilation);
  }
  return place;
}

// Narrow groups and strided layers have little to lose.
bool would_cost_winograd(const Branch& host, const Branch& guest) {
  constexpr int64_t fewest_channels = 8;
  return guest.w.size() < host.w.size() && host.w.shape()[1] >= fewest_channels &&
         std::ranges::max(host.strides) == 1;
}

// Returns whether the sums are all finite.
bool add_into(Branch& host, const Branch& guest, const Dims& place) {
  host.w = copy(host.w);
  const Dims& strides = host.w.strides();
  bool are_finite = true;
  const auto add = [&](float& sum, float term) { are_finite &= std::isfinite(sum += term); };

  const Floats terms = to_vector<float>(guest.w);
  auto term = terms.begin();
  for_each_index(guest.w.shape(), [&](const Dims& index) {
    int64_t offset = 0;
    for (int axis = 0; axis < index.size(); ++axis) {
      offset += (index[axis] + place[axis]) * strides[axis];
    }
    add(static_cast<float*>(host.w.data())[offset], *term++);
  });
  for (size_t filter = 0; filter < host.bias.size(); ++filter) {
    add(host.bias[filter], guest.bias[filter]);
  }
  return are_finite;
}

std::optional<Branch> guest_of(const Graph& graph, const Match& match, const Branch& host) {
  const int64_t filters = host.w.shape()[0];
  if (!match.has("guest")) {
    return diagonal_branch(host, std::vector<Affine>(filters));
  }
  const Node& guest = match.node("guest");
  return guest.op == Op::Conv ? branch_of(graph, guest)
                              : diagonal_branch(host, normalization_map(graph, guest, filters, 1));
}

Rewritten merge(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  Node merged = match.node("host");
  std::optional<Branch> host = branch_of(graph, merged);
  const std::optional<Branch> guest = host ? guest_of(graph, match, *host) : std::nullopt;
  if (!guest || graph.type(match.value("x")).dtype != DType::float32) {
    return Objection{"it takes constant float32 weights of matching channels, and explicit pads"};
  }
  const std::optional<Dims> place = place_within(*host, *guest);
  if (!place) {
    return Objection{"one window must lie within the other, with the same strides and groups"};
  }
  if (would_cost_winograd(*host, *guest)) {
    return Objection{"some taps would outweigh the others, which keeps a layer from Winograd"};
  }
  if (!add_into(*host, *guest, *place)) {
    return Objection{"a weight or a bias would not be finite"};
  }

  std::string label(label_of(merged));
  if (match.has("guest")) {
    label = joined_labels(merged, match.node("guest"));
  }
  merged.fusion =
      std::make_shared<const Fusion>(Fusion{concatenate(label, "+", label_of(match.last()))});
  set_input(merged, Role::weights, rewriter.add_constant(host->w));
  set_input(merged, Role::bias, rewriter.add_constant(copy(View(host->bias, host->bias.size()))));
  return merged;
}

bool has_two_terms(const Graph& /*graph*/, const Node& sum) {
  return sum.inputs.size() == 2;
}

// Any other layer adds its input as a residual at next to no cost.
bool is_depthwise(const Graph& graph, const Node& conv) {
  const PartialShape& w = graph.type(input_of(conv, Role::weights)).shape;
  return w && w->size() > 1 && (*w)[1] == 1;
}

}  // namespace

bool merge_branches(Graph& graph) {
  using namespace patterns;
  const Pattern x = any("x");
  const auto sum = [&](Pattern host, Pattern other) {
    return node({Op::Add, Op::Sum}, {std::move(host).as("host"), std::move(other)})
        .where(has_two_terms);
  };
  const Pattern sums =
      either({sum(node({Op::Conv}, {x}), node({Op::Conv, Op::BatchNormalization}, {x}).as("guest")),
              sum(node({Op::Conv}, {x}).where(is_depthwise), x)});

  const size_t nodes = graph.nodes.size();
  Rewriter::apply(graph, {{"parallel branches", sums, merge}});
  return graph.nodes.size() < nodes;
}

}  // namespace stridewise::graph

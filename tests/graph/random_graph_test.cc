// Random graphs of the operators that passes rewrite, with shared values, run as written and
// optimised.

#include "graph/network.h"
#include "graph/passes/passes.h"
#include "ops/shape/rules.h"

namespace stridewise::testing {
namespace {

class RandomGraph : public Network {
 public:
  // A line of text starts with a layer that has the optimiser turn its maps.
  RandomGraph(uint64_t seed, bool is_line) : Network(seed), is_line_(is_line) {
    Dims shape = {random.between(1, 2), is_line ? 16 : random.pick({1, 2, 4, 6})};
    for (int64_t axis = is_line ? 2 : random.between(1, 3); axis > 0; --axis) {
      shape.push_back(random.between(3, 6));
    }
    const Layout layout = random.pick({Layout::row_major, Layout::channels_last});
    values_.push_back({feed("x", copy(uniform(shape), layout)), shape});
    if (is_line) {
      const AttributeList window = {
          {"group", shape[1]}, {"strides", Integers{2, 1}}, {"pads", Integers{2, 0, 2, 1}}};
      shape[2] = (shape[2] + 1) / 2 + 1;
      values_[0] = {conv(values_[0].id, {16, 1, 3, 2}, window), shape};
    }

    for (int64_t count = random.between(3, 14); count > 0; --count) {
      values_.push_back(grow(random.one_in(5) ? any_value() : values_.back()));
      if (count == 1 || random.one_in(10)) {
        output(values_.back().id);
      }
    }
  }

 private:
  struct Shaped {
    ValueId id;
    Dims shape;
  };

  Shaped any_value() { return values_[random.between(0, std::ssize(values_) - 1)]; }

  Shaped grow(const Shaped& x) {
    switch (random.between(0, 11)) {
      case 0:
        return convolve(pad(x));
      case 1:
      case 2:
        return convolve(x);
      case 3:
        return convolve_transposed(x);
      case 4:
        return {batch_normalization(x.id, x.shape[1]), x.shape};
      case 5:
      case 6:
        return combine(x);
      case 7:
        return transpose(x);
      case 8:
        return concatenate_with_any(x);
      case 9:
        return excite(x);
      default:
        return {activate(x.id), x.shape};
    }
  }

  Shaped excite(Shaped x) {
    const ValueId gate =
        node(random.pick({"Sigmoid", "HardSigmoid", "Tanh"}), {node("GlobalAveragePool", {x.id})});
    Dims w = Dims::repeated(x.shape.size(), 1);
    w[1] = x.shape[1];
    w[0] = x.shape[1] = random.pick({x.shape[1], 3 * filter_unit()});
    return {node("Conv", {node("Mul", {x.id, gate}), parameter(w)}), x.shape};
  }

  Shaped transpose(const Shaped& x) {
    const Dims last = channels_last_order(x.shape.size());
    const Dims order = random.one_in(2) ? last : inverse_order(last);
    return {node("Transpose", {x.id}, {{"perm", Integers(order.begin(), order.end())}}),
            permuted(x.shape, order)};
  }

  Shaped concatenate_with_any(Shaped x) {
    const Shaped other = any_value();
    const ValueId second = other.shape == x.shape ? other.id : parameter(x.shape);
    const int64_t axis = random.between(-x.shape.size(), x.shape.size() - 1);
    x.shape[normalize_axis(axis, x.shape.size())] *= 2;
    return {node("Concat", {x.id, second}, {{"axis", axis}}), x.shape};
  }

  Shaped pad(Shaped x) {
    const int rank = x.shape.size();
    Integers pads(2 * rank);
    for (int entry = 0; entry < 2 * rank; ++entry) {
      int64_t& size = x.shape[entry % rank];
      if (entry % rank >= 2 || random.one_in(20)) {
        pads[entry] = random.between(size > 2 && entry < rank ? -1 : 0, size < 8 ? 2 : 0);
        size += pads[entry];
      }
    }

    const ValueId amounts =
        random.one_in(2) ? list(pads) : feed(new_name(), copy(View(pads, pads.size())));
    const ValueId value = random.one_in(2) ? no_value : number(random.pick({0.0, 0.5}));
    const std::string mode = random.pick({"constant", "constant", "reflect", "edge", "wrap"});
    return {node("Pad", {x.id, amounts, value}, {{"mode", mode}}), x.shape};
  }

  Shaped convolve(Shaped x) {
    const int64_t groups = random.one_in(3) ? x.shape[1] : 1;
    const bool keeps_shape = random.one_in(2);
    Dims w = {keeps_shape ? x.shape[1]
                          : groups * random.between(1, 2) * (groups == 1 ? filter_unit() : 1),
              x.shape[1] / groups};
    x.shape[1] = w[0];
    for (int axis = 2; axis < x.shape.size(); ++axis) {
      w.push_back(random.between(1, std::min<int64_t>(3, x.shape[axis])));
      x.shape[axis] -= keeps_shape ? 0 : w[axis] - 1;
    }

    const std::string rule = keeps_shape ? random.pick({"SAME_UPPER", "SAME_LOWER"}) : "NOTSET";
    const ValueId bias = random.one_in(2) ? no_value : parameter(w[0]);
    return {node("Conv", {x.id, parameter(w), bias}, {{"group", groups}, {"auto_pad", rule}}),
            x.shape};
  }

  Shaped convolve_transposed(Shaped x) {
    const int64_t groups = x.shape[1] % 2 == 0 ? random.between(1, 2) : 1;
    Dims w = {x.shape[1], random.between(1, 3) * filter_unit()};
    x.shape[1] = w[1] * groups;
    for (int axis = 2; axis < x.shape.size(); ++axis) {
      w.push_back(random.between(1, 2));
      x.shape[axis] += w[axis] - 1;
    }
    return {node("ConvTranspose", {x.id, parameter(w)}, {{"group", groups}}), x.shape};
  }

  // With an earlier value of the same shape, or with something new that may broadcast.
  Shaped combine(const Shaped& x) {
    Shaped other = any_value();
    if (other.shape != x.shape) {
      const int64_t form = random.between(0, 2);
      other.shape = x.shape;
      for (int axis = 0; axis < x.shape.size(); ++axis) {
        if ((form == 1 && axis != 1) || (form == 2 && random.one_in(2))) {
          other.shape[axis] = 1;
        }
      }
      const auto is_spanned = [](int64_t size) { return size != 1; };
      other.id = parameter(random.one_in(2) ? other.shape
                                            : Dims(std::ranges::find_if(other.shape, is_spanned),
                                                   other.shape.end()));
    }

    const std::string type = random.pick({"Add", "Add", "Add", "Mul", "Sub"});
    return {random.one_in(2) ? node(type, {x.id, other.id}) : node(type, {other.id, x.id}),
            x.shape};
  }

  ValueId activate(ValueId x) {
    switch (random.between(0, 4)) {
      case 0:
        return node("Clip", {x, number(-0.5), number(2)});
      case 1:
        return node("Mul", {node("Sigmoid", {x}), x});
      default:
        return node(random.pick({"Relu", "LeakyRelu", "Tanh", "HardSigmoid", "HardSwish", "Gelu"}),
                    {x});
    }
  }

  ValueId parameter(const Dims& shape) {
    return random.one_in(6) ? feed(new_name(), uniform(shape)) : constant(uniform(shape));
  }

  int64_t filter_unit() const { return is_line_ ? 16 : 1; }

  std::string new_name() const { return "input" + std::to_string(inputs.size()); }

  bool is_line_;
  std::vector<Shaped> values_;
};

TEST(RandomGraphs, AgreeWithTheirUnoptimizedSelves) {
  std::string all_steps;
  for (uint64_t seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    for (const std::string& step : RandomGraph(seed, /*is_line=*/false).checked_steps(1e-4)) {
      all_steps += step + " ";
    }
  }

  for (const char* fusion : {"Pad+Conv", "+BatchNormalization", "+Add", "+Mul", "+Silu", "+Clip",
                             "+Silu+Add", " Mul+Conv", "+GlobalAveragePool"}) {
    EXPECT_NE(all_steps.find(fusion), std::string::npos) << fusion;
  }
}

TEST(RandomGraphs, AgreeWhenTheirMapsAreTurned) {
  int turned = 0;
  for (uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const RandomGraph net(seed, /*is_line=*/true);
    net.checked_steps(1e-4);
    turned +=
        std::ranges::any_of(graph::compile(net.graph, {}).nodes, &graph::Node::is_turned) ? 1 : 0;
  }
  EXPECT_GT(turned, 150);
}

}  // namespace
}  // namespace stridewise::testing

// Operators that work element by element: activations, arithmetic, comparisons and casts.

#include "core/names.h"
#include "graph/operators/activation.h"
#include "graph/operators/operator.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"

namespace stridewise::graph {
namespace {

using Kind = Unary::Kind;

void pass_through(NodePlanner& planner) {
  planner.add_view(0, 0, [](const View& view) { return view; });
}

// A step that maps the inputs at these positions to output 0.
template <int... Input>
void set_map(NodePlanner& planner, const MapPlan& plan) {
  const auto run = [plan](const Operands& operands) {
    plan.run({operands.inputs[Input]...}, operands.outputs[0]);
  };
  planner.set_step({.run = run, .works_in_place = true});
}

// The output that the first `count` inputs broadcast to. It lies like the first that is as large.
TensorSpec add_broadcast_output(NodePlanner& planner, DType dtype, int count) {
  Dims shape;
  for (int index = 0; index < count; ++index) {
    shape = broadcast_shape(shape, planner.input(index).shape);
  }
  for (int index = 0; index < count; ++index) {
    if (const TensorSpec& input = planner.input(index); input.shape == shape) {
      return planner.add_output(0, dtype, shape, layout_like(shape, input.strides));
    }
  }
  return planner.add_output(0, dtype, shape);
}

void plan_unary(NodePlanner& planner, const Unary& function) {
  const TensorSpec x = planner.input(0);
  const TensorSpec out = planner.add_output(0, function.output_dtype(x.dtype), x.shape);
  set_map<0>(planner, function.plan(x, out));
}

template <Kind Function>
void unary(NodePlanner& planner) {
  plan_unary(planner, {Function});
}

float alpha(const NodePlanner& planner, float fallback) {
  return planner.attributes().get<float>("alpha", fallback);
}

void leaky_relu(NodePlanner& planner) {
  plan_unary(planner, {Kind::leaky_relu, read_leaky_relu(planner.attributes()).alpha});
}

template <Kind Function>
void unary_with_alpha(NodePlanner& planner) {
  plan_unary(planner, {Function, alpha(planner, 1)});
}

void hard_sigmoid(NodePlanner& planner) {
  const Activation ramp = read_hard_sigmoid(planner.attributes());
  plan_unary(planner, {Kind::hard_sigmoid, ramp.alpha, ramp.beta});
}

void elu(NodePlanner& planner) {
  plan_unary(planner, {Kind::selu, alpha(planner, 1), 1});
}

void selu(NodePlanner& planner) {
  const auto gamma = planner.attributes().get<float>("gamma", 1.050701f);
  plan_unary(planner, {Kind::selu, alpha(planner, 1.6732632f), gamma});
}

void gelu(NodePlanner& planner) {
  struct Form {
    std::string_view name;
    Kind kind;
  };
  static constexpr Form forms[] = {{"none", Kind::gelu}, {"tanh", Kind::gelu_tanh}};
  const auto name = planner.attributes().get<std::string>("approximate", "none");
  plan_unary(planner, {find_by_name(forms, name, "approximate").kind});
}

void is_infinite(NodePlanner& planner) {
  const auto flag = [&](std::string_view name) {
    return static_cast<float>(planner.attributes().get<int64_t>(name, 1));
  };
  plan_unary(planner, {Kind::is_infinite, flag("detect_negative"), flag("detect_positive")});
}

void plan_pair(NodePlanner& planner, Binary function) {
  const TensorSpec out =
      add_broadcast_output(planner, binary_dtype(function, planner.input(0).dtype), 2);
  set_map<0, 1>(planner, plan_binary(function, planner.input(0), planner.input(1), out));
}

template <Binary Function>
void binary(NodePlanner& planner) {
  plan_pair(planner, Function);
}

void modulo(NodePlanner& planner) {
  const auto fmod = planner.attributes().get<int64_t>("fmod", 0);
  if (fmod != 0 && fmod != 1) {
    fail("fmod must be 0 or 1, got ", fmod);
  }
  plan_pair(planner, fmod == 1 ? Binary::remainder : Binary::modulo);
}

// Only the slope broadcasts.
void prelu(NodePlanner& planner) {
  const TensorSpec x = planner.input(0);
  const TensorSpec out = planner.add_output(0, x.dtype, x.shape);
  set_map<0, 1>(planner, plan_binary(Binary::prelu, x, planner.input(1), out));
}

template <Binary Function, bool Averages = false>
void chain(NodePlanner& planner) {
  std::vector<TensorSpec> inputs = {planner.input(0)};
  for (int index = 1; index < planner.input_count(); ++index) {
    inputs.push_back(planner.input(index));
  }
  if (inputs.size() == 1) {
    return pass_through(planner);
  }

  const TensorSpec out = add_broadcast_output(planner, inputs[0].dtype, planner.input_count());
  const ChainPlan plan = Averages ? ChainPlan::mean(inputs, out) : ChainPlan(Function, inputs, out);
  planner.set_step(
      {[plan](const Operands& operands) { plan.run(operands.inputs, operands.outputs[0]); }});
}

void clip(NodePlanner& planner) {
  const auto bound = [&](int index) {
    return planner.has_input(index) ? std::optional(planner.input(index)) : std::nullopt;
  };
  const TensorSpec x = planner.input(0);
  if (!bound(1) && !bound(2)) {
    return pass_through(planner);
  }

  const MapPlan plan = plan_clip(x, bound(1), bound(2), planner.add_output(0, x.dtype, x.shape));
  if (!bound(1)) {
    set_map<0, 2>(planner, plan);
  } else if (!bound(2)) {
    set_map<0, 1>(planner, plan);
  } else {
    set_map<0, 1, 2>(planner, plan);
  }
}

void where(NodePlanner& planner) {
  const TensorSpec out = add_broadcast_output(planner, planner.input(1).dtype, 3);
  set_map<0, 1, 2>(planner, plan_where(planner.input(0), planner.input(1), planner.input(2), out));
}

void cast_to(NodePlanner& planner, DType dtype) {
  struct Mode {
    std::string_view name;
    PowerRounding rounding;
  };
  static constexpr Mode modes[] = {{"up", PowerRounding::up},
                                   {"down", PowerRounding::down},
                                   {"nearest", PowerRounding::nearest}};
  const Attributes& attributes = planner.attributes();
  const Narrowing narrowing = {
      attributes.get<int64_t>("saturate", 1) != 0 ? Overflow::saturate : Overflow::natural,
      find_by_name(modes, attributes.get<std::string>("round_mode", "up"), "round_mode").rounding};

  const TensorSpec x = planner.input(0);
  if (x.dtype == dtype) {
    return pass_through(planner);
  }
  set_map<0>(planner, plan_cast(x, planner.add_output(0, dtype, x.shape), narrowing));
}

void cast(NodePlanner& planner) {
  cast_to(planner, planner.attributes().get<DType>("to"));
}

void cast_like(NodePlanner& planner) {
  cast_to(planner, planner.input(1).dtype);
}

DType cast_type(const Node& node, InputTypes /*inputs*/, int /*output*/) {
  return node.attributes.get<DType>("to");
}

constexpr Operator elementwise_rows[] = {
    {"Abs", unary<Kind::abs>},
    {"Add", binary<Binary::add>},
    {"And", binary<Binary::logical_and>},
    {.type = "Cast", .plan = cast, .attributes = "round_mode saturate to", .result = cast_type},
    {.type = "CastLike",
     .plan = cast_like,
     .attributes = "round_mode saturate",
     .result = like_input<1>},
    {"Ceil", unary<Kind::ceil>},
    {"Celu", unary_with_alpha<Kind::celu>, "alpha"},
    {"Clip", clip},
    {"Cos", unary<Kind::cos>},
    {"Div", binary<Binary::divide>},
    {"Elu", elu, "alpha"},
    {.type = "Equal", .plan = binary<Binary::equal>, .result = always<DType::boolean>},
    {"Erf", unary<Kind::erf>},
    {"Exp", unary<Kind::exp>},
    {"Floor", unary<Kind::floor>},
    {"Gelu", gelu, "approximate"},
    {.type = "Greater", .plan = binary<Binary::greater>, .result = always<DType::boolean>},
    {.type = "GreaterOrEqual",
     .plan = binary<Binary::greater_or_equal>,
     .result = always<DType::boolean>},
    {"HardSigmoid", hard_sigmoid, "alpha beta"},
    {"HardSwish", unary<Kind::hard_swish>},
    {.type = "IsInf",
     .plan = is_infinite,
     .attributes = "detect_negative detect_positive",
     .result = always<DType::boolean>},
    {.type = "IsNaN", .plan = unary<Kind::is_nan>, .result = always<DType::boolean>},
    {"LeakyRelu", leaky_relu, "alpha"},
    {.type = "Less", .plan = binary<Binary::less>, .result = always<DType::boolean>},
    {.type = "LessOrEqual",
     .plan = binary<Binary::less_or_equal>,
     .result = always<DType::boolean>},
    {"Log", unary<Kind::log>},
    {"Max", chain<Binary::maximum>},
    {"Mean", chain<Binary::add, true>},
    {"Min", chain<Binary::minimum>},
    {"Mish", unary<Kind::mish>},
    {"Mod", modulo, "fmod"},
    {"Mul", binary<Binary::multiply>},
    {"Neg", unary<Kind::negate>},
    {"Not", unary<Kind::logical_not>},
    {"Or", binary<Binary::logical_or>},
    {"PRelu", prelu},
    {"Pow", binary<Binary::power>},
    {"Reciprocal", unary<Kind::reciprocal>},
    {"Relu", unary<Kind::relu>},
    {"Round", unary<Kind::round>},
    {"Selu", selu, "alpha gamma"},
    {"Sigmoid", unary<Kind::sigmoid>},
    {"Sign", unary<Kind::sign>},
    {"Sin", unary<Kind::sin>},
    {"Softplus", unary<Kind::softplus>},
    {"Softsign", unary<Kind::softsign>},
    {"Sqrt", unary<Kind::sqrt>},
    {"Sub", binary<Binary::subtract>},
    {"Sum", chain<Binary::add>},
    {"Swish", unary_with_alpha<Kind::swish>, "alpha"},
    {"Tanh", unary<Kind::tanh>},
    {"ThresholdedRelu", unary_with_alpha<Kind::thresholded_relu>, "alpha"},
    {.type = "Where", .plan = where, .result = like_input<1>},
    {"Xor", binary<Binary::logical_xor>},
};

}  // namespace

std::span<const Operator> elementwise_operators() {
  return elementwise_rows;
}

}  // namespace stridewise::graph

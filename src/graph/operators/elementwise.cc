// Operators that work element by element: activations, arithmetic, comparisons and casts.

#include "core/dtype.h"
#include "graph/operators/composed.h"
#include "graph/operators/elementwise_fusion.h"
#include "graph/operators/options.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"
#include "ops/sequence/gated_unit.h"
#include "ops/shape/rearrange.h"

namespace stridewise::graph {
namespace {

using Kind = Unary::Kind;

void set_map(NodePlanner& planner, MapPlan plan) {
  planner.set_step({.work = std::move(plan), .works_in_place = true});
}

// Functions of one tensor. The options of each are a `Unary`.

void plan_unary(NodePlanner& planner, const Unary& function) {
  const TensorSpec x = planner.input(0);
  set_map(planner, function.plan(x, planner.add_output(0, x.shape)));
}

template <Kind Function>
Unary just(AttributeReader& /*attributes*/) {
  return {Function};
}

template <Kind Function>
Unary with_alpha(AttributeReader& attributes) {
  return {Function, attributes.get<float>("alpha", 1)};
}

Unary read_leaky_relu(AttributeReader& attributes) {
  return {Kind::leaky_relu, attributes.get<float>("alpha", 0.01F)};
}

Unary read_hard_sigmoid(AttributeReader& attributes) {
  return {Kind::hard_sigmoid, attributes.get<float>("alpha", 0.2F),
          attributes.get<float>("beta", 0.5F)};
}

Unary read_elu(AttributeReader& attributes) {
  return {Kind::selu, attributes.get<float>("alpha", 1), 1};
}

Unary read_selu(AttributeReader& attributes) {
  return {Kind::selu, attributes.get<float>("alpha", 1.6732632F),
          attributes.get<float>("gamma", 1.050701F)};
}

Unary read_gelu(AttributeReader& attributes) {
  static constexpr Choice<Kind> forms[] = {{"none", Kind::gelu}, {"tanh", Kind::gelu_tanh}};
  return {attributes.choose("approximate", forms)};
}

Unary read_shrink(AttributeReader& attributes) {
  return {Kind::shrink, attributes.get<float>("lambd", 0.5F), attributes.get<float>("bias", 0)};
}

Unary read_is_infinite(AttributeReader& attributes) {
  return {Kind::is_infinite, attributes.flag("detect_negative", true) ? 1.0 : 0.0,
          attributes.flag("detect_positive", true) ? 1.0 : 0.0};
}

// Functions of several tensors.

void plan_pair(NodePlanner& planner, Binary function) {
  const TensorSpec out = planner.add_broadcast_output();
  if (const auto plan = ComparisonPlan::find(function, planner.input(0), planner.input(1), out)) {
    return planner.set_step({*plan});
  }
  set_map(planner, plan_binary(function, planner.input(0), planner.input(1), out));
}

template <Binary Function>
void plan_pair_with(NodePlanner& planner) {
  plan_pair(planner, Function);
}

struct BinaryOption {
  Binary kind;
};

BinaryOption read_modulo(AttributeReader& attributes) {
  const auto fmod = attributes.get<int64_t>("fmod", 0);
  if (fmod != 0 && fmod != 1) {
    fail("fmod must be 0 or 1, got ", fmod);
  }
  return {fmod == 1 ? Binary::remainder : Binary::modulo};
}

BinaryOption read_shift(AttributeReader& attributes) {
  static constexpr Choice<Binary> directions[] = {{"LEFT", Binary::shift_left},
                                                  {"RIGHT", Binary::shift_right}};
  attributes.require<std::string>("direction");
  return {attributes.choose("direction", directions)};
}

void plan_chosen_pair(NodePlanner& planner, BinaryOption option) {
  plan_pair(planner, option.kind);
}

Placeholder compose_gated_unit(NodeComposer& node, const Unary& gate) {
  const Placeholder a = node.input(0);
  return gated_unit(node, gate, a, node.input(1)).y;
}

// Only the slope broadcasts.
void plan_prelu(NodePlanner& planner) {
  const TensorSpec x = planner.input(0);
  set_map(planner, plan_binary(Binary::prelu, x, planner.input(1), planner.add_output(0, x.shape)));
}

template <Binary Function, bool Averages>
void plan_chain(NodePlanner& planner) {
  if (planner.input_count() == 1) {
    return planner.pass_through();
  }

  std::vector<TensorSpec> inputs;
  inputs.reserve(planner.input_count());
  for (int index = 0; index < planner.input_count(); ++index) {
    inputs.push_back(planner.input(index));
  }
  const TensorSpec out = planner.add_broadcast_output();
  planner.set_step({Averages ? ChainPlan::mean(inputs, out) : ChainPlan(Function, inputs, out)});
}

void plan_bounds(NodePlanner& planner) {
  if (planner.input_count() == 1) {
    return planner.pass_through();
  }
  const TensorSpec x = planner.input(0);
  set_map(planner, plan_clip(x, planner.optional_input(1), planner.optional_input(2),
                             planner.add_output(0, x.shape)));
}

void plan_choice(NodePlanner& planner) {
  const TensorSpec out = planner.add_broadcast_output();
  set_map(planner, plan_where(planner.input(0), planner.input(1), planner.input(2), out));
}

// Casts.

CastAttributes read_cast_like(AttributeReader& attributes) {
  static constexpr Choice<PowerRounding> modes[] = {{"up", PowerRounding::up},
                                                    {"down", PowerRounding::down},
                                                    {"nearest", PowerRounding::nearest}};
  return {std::nullopt,
          {attributes.flag("saturate", true) ? Overflow::saturate : Overflow::natural,
           attributes.choose("round_mode", modes)}};
}

CastAttributes read_cast(AttributeReader& attributes) {
  return {attributes.require<DType>("to"), read_cast_like(attributes).narrowing};
}

DType cast_type(const Inference& node, int /*output*/) {
  return node.options<CastAttributes>().to.value();
}

void plan_conversion(NodePlanner& planner, const CastAttributes& options) {
  const TensorSpec x = planner.input(0);
  if (x.dtype == planner.output_type(0)) {
    return planner.pass_through();
  }
  set_map(planner, plan_cast(x, planner.add_output(0, x.shape), options.narrowing));
}

CastAttributes read_bit_cast(AttributeReader& attributes) {
  return {attributes.require<DType>("to"), {}};
}

void plan_bit_cast(NodePlanner& planner, const CastAttributes& /*options*/) {
  const TensorSpec x = planner.input(0);
  if (element_bits(x.dtype) != element_bits(planner.output_type(0))) {
    fail(x.dtype, " and ", planner.output_type(0), " must have the same number of bits");
  }
  planner.add_output(0, x.shape);
  planner.set_step(
      {[](const Operands& operands) { copy_bits_into(operands.outputs[0], operands.inputs[0]); }});
}

// The rows.

constexpr Operator in_formulas(Operator row, decltype(Operator::row_operation) operation) {
  row.row_operation = operation;
  return row;
}

template <auto Read>
constexpr Operator unary(Op op, std::string_view name, TypeRule type = type_of_first) {
  return in_formulas(
      {op, name, {"x"}, planned<plan_unary, Read>(), shape_of_first, type, elementwise},
      unary_operation);
}

constexpr Operator fusable(Operator row, decltype(Operator::activation) activation) {
  row.activation = activation;
  return row;
}

template <Binary Function>
constexpr Operator binary(Op op, std::string_view name, Trait trait = no_traits) {
  const TypeRule type = gives_bool(Function) ? always<DType::boolean> : type_of_first;
  return in_formulas({op,
                      name,
                      {"a", "b"},
                      planned<plan_pair_with<Function>>(),
                      broadcast_inputs,
                      type,
                      elementwise | trait},
                     operation_of<Function>);
}

template <Binary Function, bool Averages = false>
constexpr Operator chain(Op op, std::string_view name) {
  return in_formulas({op,
                      name,
                      {InputPort("x").variadic()},
                      planned<plan_chain<Function, Averages>>(),
                      broadcast_inputs,
                      type_of_first,
                      elementwise | commutative},
                     Averages ? nullptr : operation_of<Function>);
}

constexpr Operator elementwise_rows[] = {
    unary<just<Kind::abs>>(Op::Abs, "Abs"),
    unary<just<Kind::acos>>(Op::Acos, "Acos"),
    unary<just<Kind::acosh>>(Op::Acosh, "Acosh"),
    unary<just<Kind::asin>>(Op::Asin, "Asin"),
    unary<just<Kind::asinh>>(Op::Asinh, "Asinh"),
    unary<just<Kind::atan>>(Op::Atan, "Atan"),
    unary<just<Kind::atanh>>(Op::Atanh, "Atanh"),
    unary<just<Kind::bitwise_not>>(Op::BitwiseNot, "BitwiseNot"),
    unary<just<Kind::ceil>>(Op::Ceil, "Ceil"),
    unary<just<Kind::cos>>(Op::Cos, "Cos"),
    unary<just<Kind::cosh>>(Op::Cosh, "Cosh"),
    unary<just<Kind::erf>>(Op::Erf, "Erf"),
    unary<just<Kind::exp>>(Op::Exp, "Exp"),
    unary<just<Kind::expm1>>(Op::Expm1, "Expm1"),
    unary<just<Kind::floor>>(Op::Floor, "Floor"),
    unary<just<Kind::log>>(Op::Log, "Log"),
    unary<just<Kind::log1p>>(Op::Log1p, "Log1p"),
    unary<just<Kind::mish>>(Op::Mish, "Mish"),
    unary<just<Kind::negate>>(Op::Neg, "Neg"),
    unary<just<Kind::logical_not>>(Op::Not, "Not"),
    unary<just<Kind::reciprocal>>(Op::Reciprocal, "Reciprocal"),
    unary<just<Kind::round>>(Op::Round, "Round"),
    unary<just<Kind::sign>>(Op::Sign, "Sign"),
    unary<just<Kind::sin>>(Op::Sin, "Sin"),
    unary<just<Kind::sinh>>(Op::Sinh, "Sinh"),
    unary<just<Kind::softplus>>(Op::Softplus, "Softplus"),
    unary<just<Kind::softsign>>(Op::Softsign, "Softsign"),
    unary<just<Kind::sqrt>>(Op::Sqrt, "Sqrt"),
    unary<just<Kind::tan>>(Op::Tan, "Tan"),
    unary<just<Kind::is_nan>>(Op::IsNaN, "IsNaN", always<DType::boolean>),
    unary<read_is_infinite>(Op::IsInf, "IsInf", always<DType::boolean>),
    unary<read_elu>(Op::Elu, "Elu"),
    unary<read_shrink>(Op::Shrink, "Shrink"),
    unary<read_selu>(Op::Selu, "Selu"),
    unary<with_alpha<Kind::celu>>(Op::Celu, "Celu"),
    unary<with_alpha<Kind::thresholded_relu>>(Op::ThresholdedRelu, "ThresholdedRelu"),

    fusable(unary<read_gelu>(Op::Gelu, "Gelu"), fused_gelu),
    fusable(unary<read_hard_sigmoid>(Op::HardSigmoid, "HardSigmoid"),
            fuses_as<Activation::Kind::hard_sigmoid>),
    fusable(unary<just<Kind::hard_swish>>(Op::HardSwish, "HardSwish"),
            fuses_as<Activation::Kind::hard_swish>),
    fusable(unary<read_leaky_relu>(Op::LeakyRelu, "LeakyRelu"),
            fuses_as<Activation::Kind::leaky_relu>),
    fusable(unary<just<Kind::relu>>(Op::Relu, "Relu"), fused_relu),
    fusable(unary<just<Kind::sigmoid>>(Op::Sigmoid, "Sigmoid"),
            fuses_as<Activation::Kind::sigmoid>),
    fusable(unary<with_alpha<Kind::swish>>(Op::Swish, "Swish"), fused_swish),
    fusable(unary<just<Kind::tanh>>(Op::Tanh, "Tanh"), fuses_as<Activation::Kind::tanh>),
    fusable(in_formulas({Op::Clip,
                         "Clip",
                         {"x", optional("min"), optional("max")},
                         planned<plan_bounds>(),
                         shape_of_first,
                         type_of_first,
                         elementwise},
                        clip_operation),
            fused_clip),

    binary<Binary::add>(Op::Add, "Add", commutative),
    binary<Binary::multiply>(Op::Mul, "Mul", commutative),
    binary<Binary::subtract>(Op::Sub, "Sub"),
    binary<Binary::divide>(Op::Div, "Div"),
    binary<Binary::power>(Op::Pow, "Pow"),
    binary<Binary::logical_and>(Op::And, "And"),
    binary<Binary::logical_or>(Op::Or, "Or"),
    binary<Binary::logical_xor>(Op::Xor, "Xor"),
    binary<Binary::bitwise_and>(Op::BitwiseAnd, "BitwiseAnd"),
    binary<Binary::bitwise_or>(Op::BitwiseOr, "BitwiseOr"),
    binary<Binary::bitwise_xor>(Op::BitwiseXor, "BitwiseXor"),
    binary<Binary::equal>(Op::Equal, "Equal"),
    binary<Binary::greater>(Op::Greater, "Greater"),
    binary<Binary::greater_or_equal>(Op::GreaterOrEqual, "GreaterOrEqual"),
    binary<Binary::less>(Op::Less, "Less"),
    binary<Binary::less_or_equal>(Op::LessOrEqual, "LessOrEqual"),
    {Op::BitShift,
     "BitShift",
     {"a", "b"},
     planned<plan_chosen_pair, read_shift>(),
     broadcast_inputs,
     type_of_first,
     elementwise},
    {Op::GeGLU, "GeGLU", {"a", "b"}, composed<compose_gated_unit, read_gelu>()},
    {Op::SwiGLU, "SwiGLU", {"a", "b"}, composed<compose_gated_unit, with_alpha<Kind::swish>>()},
    {Op::Mod,
     "Mod",
     {"a", "b"},
     planned<plan_chosen_pair, read_modulo>(),
     broadcast_inputs,
     type_of_first,
     elementwise},
    in_formulas({Op::PRelu,
                 "PRelu",
                 {"x", "slope"},
                 planned<plan_prelu>(),
                 shape_of_first,
                 type_of_first,
                 elementwise},
                prelu_operation),
    in_formulas({Op::Where,
                 "Where",
                 {"condition", "x", "y"},
                 planned<plan_choice>(),
                 broadcast_inputs,
                 type_of<1>,
                 elementwise},
                choice_operation),

    chain<Binary::maximum>(Op::Max, "Max"),
    chain<Binary::add, true>(Op::Mean, "Mean"),
    chain<Binary::minimum>(Op::Min, "Min"),
    chain<Binary::add>(Op::Sum, "Sum"),

    {Op::BitCast,
     "BitCast",
     {"x"},
     planned<plan_bit_cast, read_bit_cast>(),
     shape_of_first,
     cast_type,
     elementwise},
    in_formulas({Op::Cast,
                 "Cast",
                 {"x"},
                 planned<plan_conversion, read_cast>(),
                 shape_of_first,
                 cast_type,
                 elementwise},
                cast_operation),
    {Op::CastLike,
     "CastLike",
     {"x", used_as(Use::measure, "target")},
     planned<plan_conversion, read_cast_like>(),
     shape_of_first,
     type_of<1>},
};

}  // namespace

std::span<const Operator> elementwise_operators() {
  return elementwise_rows;
}

}  // namespace stridewise::graph

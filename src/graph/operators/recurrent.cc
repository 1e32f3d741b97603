// RNN, GRU and LSTM.

#include "ops/sequence/recurrent.h"

#include "graph/operators/composed.h"

namespace stridewise::graph {
namespace {

// With how many parameters it takes. `function` holds their defaults.
struct CellActivation {
  std::string_view name;
  Unary function;
  int parameters = 0;
};

constexpr CellActivation cell_activations[] = {
    {"Sigmoid", {Unary::Kind::sigmoid}},
    {"Tanh", {Unary::Kind::tanh}},
    {"Relu", {Unary::Kind::relu}},
    {"Softsign", {Unary::Kind::softsign}},
    {"Softplus", {Unary::Kind::softplus}},
    {"LeakyRelu", {Unary::Kind::leaky_relu, 0.01}, 1},
    {"ThresholdedRelu", {Unary::Kind::thresholded_relu, 1}, 1},
    {"Elu", {Unary::Kind::selu, 1, 1}, 1},
    {"HardSigmoid", {Unary::Kind::hard_sigmoid, 0.2, 0.5}, 2},
    {"Affine", {Unary::Kind::affine, 1, 0}, 2},
    {"ScaledTanh", {Unary::Kind::scaled_tanh, 1, 1}, 2},
};

// Each list of parameters is used up in order, by the activations that take one.
std::vector<Unary> read_cell_activations(AttributeReader& attributes,
                                         const RecurrentOptions& options) {
  const auto names = attributes.get<Words>("activations", {});
  const auto alphas = attributes.get<Floats>("activation_alpha", {});
  const auto betas = attributes.get<Floats>("activation_beta", {});
  const int each = activations_of(options.cell);
  const int count = each * options.directions();
  if (!names.empty() && std::ssize(names) != count && std::ssize(names) != int64_t{2} * each) {
    fail("activations must have ", count, " entries, got ", names.size());
  }

  std::vector<Unary> functions;
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  for (int index = 0; index < count; ++index) {
    const bool is_gate = each > 1 && index % each == 0;
    const CellActivation& row = names.empty()
                                    ? cell_activations[is_gate ? 0 : 1]
                                    : find_by_name(cell_activations, names[index], "an activation");
    Unary& function = functions.emplace_back(row.function);
    function.alpha = row.parameters >= 1 && alpha != alphas.end() ? *alpha++ : function.alpha;
    function.beta = row.parameters >= 2 && beta != betas.end() ? *beta++ : function.beta;
  }
  return functions;
}

struct RecurrentAttributes {
  RecurrentOptions layer;
  std::optional<int64_t> hidden_size;
};

template <Cell Kind>
RecurrentAttributes read_recurrent(AttributeReader& attributes) {
  using Direction = RecurrentOptions::Direction;
  static constexpr Choice<Direction> directions[] = {{"forward", Direction::forward},
                                                     {"reverse", Direction::reverse},
                                                     {"bidirectional", Direction::both}};
  RecurrentOptions options = {
      .cell = Kind,
      .direction = attributes.choose("direction", directions),
      .clip = attributes.find<float>("clip"),
      .is_batch_first = attributes.flag("layout"),
      .couples_forget_gate = Kind == Cell::lstm && attributes.flag("input_forget"),
      .resets_after_product = Kind == Cell::gru && attributes.flag("linear_before_reset")};
  if (options.clip && !(*options.clip > 0)) {
    fail("clip must be positive, got ", Scalar(*options.clip));
  }
  options.activations = read_cell_activations(attributes, options);
  return {options, attributes.find<int64_t>("hidden_size")};
}

void compose_recurrent(NodeComposer& node, const RecurrentAttributes& given) {
  const auto [y, hidden, memory] = run_recurrence(
      node,
      {node.input(0), node.input(1), node.input(2), node.optional_input(3), node.optional_input(4),
       node.optional_input(5), node.optional_input(6), node.optional_input(7)},
      given.layer);
  if (given.hidden_size.value_or(hidden.shape[2]) != hidden.shape[2]) {
    fail("hidden_size is ", *given.hidden_size, ", but r has shape ", node.planner.input(2).shape);
  }
  node.set_output(0, y);
  node.set_output(1, hidden);
  node.set_output(2, memory);
}

PartialShape recurrent_shape(const Inference& /*node*/, int output) {
  return unknown_sizes(output == 0 ? 4 : 3);
}

template <Cell Kind>
constexpr Operator recurrent(Op op, std::string_view name, InputPorts inputs) {
  return {.op = op,
          .name = name,
          .inputs = inputs,
          .implementation = composed<compose_recurrent, read_recurrent<Kind>>(),
          .shape = recurrent_shape,
          .most_outputs = Kind == Cell::lstm ? 3 : 2};
}

constexpr InputPorts one_state = {
    "x", "w", "r", optional("bias"), optional("sequence_lens"), optional("initial_h")};

constexpr Operator recurrent_rows[] = {
    recurrent<Cell::gru>(Op::GRU, "GRU", one_state),
    recurrent<Cell::lstm>(Op::LSTM, "LSTM",
                          {"x", "w", "r", optional("bias"), optional("sequence_lens"),
                           optional("initial_h"), optional("initial_c"), optional("p")}),
    recurrent<Cell::plain>(Op::RNN, "RNN", one_state),
};

}  // namespace

std::span<const Operator> recurrent_operators() {
  return recurrent_rows;
}

}  // namespace stridewise::graph

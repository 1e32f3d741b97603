// If and Loop, which run the graphs that they hold.

#include <algorithm>
#include <limits>

#include "graph/operators/dynamic_call.h"
#include "graph/operators/row.h"
#include "ops/shape/stack.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

Scalar only_element(const View& tensor, DType dtype, std::string_view name) {
  if (tensor.dtype() != dtype || tensor.size() != 1) {
    fail(name, " must be one ", dtype, ", got shape ", tensor.shape(), " of ", tensor.dtype());
  }
  return tensor.reshape({}).at({});
}

bool is_true(const View& condition) {
  return only_element(condition, DType::boolean, "the condition").as<bool>();
}

// The sizes that both have.
PartialShape either_shape(PartialShape first, const PartialShape& second) {
  if (!first || !second || first->size() != second->size()) {
    return std::nullopt;
  }
  std::ranges::transform(*first, *second, first->begin(), [](int64_t size, int64_t other) {
    return size == other ? size : unknown_size;
  });
  return first;
}

// If.

enum Branch : int { then_branch, else_branch };

Branch branch_for(const View& condition) {
  return is_true(condition) ? then_branch : else_branch;
}

std::vector<TensorType> branch_outputs(const Inference& node, Branch branch) {
  std::vector<TensorType> results = node.body(branch);
  if (results.size() != node.node().outputs.size()) {
    fail("each branch must have the node's ", node.node().outputs.size(), " outputs, got ",
         results.size());
  }
  return results;
}

std::vector<TensorType> if_outputs(const Inference& node) {
  if (const std::optional<View> condition = node.data(0)) {
    return branch_outputs(node, branch_for(*condition));
  }

  std::vector<TensorType> types = branch_outputs(node, then_branch);
  const std::vector<TensorType> others = branch_outputs(node, else_branch);
  for (size_t index = 0; index < types.size(); ++index) {
    if (types[index].dtype != others[index].dtype) {
      fail("output ", index, " is ", types[index].dtype, " in one branch and ", others[index].dtype,
           " in the other");
    }
    types[index].shape = either_shape(types[index].shape, others[index].shape);
  }
  return types;
}

std::vector<TensorType> branch_inputs(const Inference& /*node*/, ControlFlow::Turn /*turn*/) {
  return {};
}

std::vector<View> run_if(DynamicCall& call) {
  return call.run_body(branch_for(call.input(0)), {});
}

// Loop. With two carried values and one scanned, its tensors line up like this:
//
//   the node's inputs     trip count   condition   a   b
//   the body's inputs     turn         condition   a   b
//   the body's outputs                 condition   a   b   s
//   the node's outputs                             a   b   every turn's s, stacked

constexpr int first_carried = 2;

int carried_count(const Node& loop) {
  return std::max(loop.own_input_count() - first_carried, 0);
}

// The turn and the condition are scalars, unless the body declares them as lists of one.
Dims counter_shape(const Node& loop, size_t position) {
  const std::vector<Terminal>& inputs = loop.bodies[0].inputs;
  const bool is_list = position < inputs.size() && inputs[position].port.shape &&
                       inputs[position].port.shape->size() == 1;
  return is_list ? Dims{1} : Dims();
}

std::vector<TensorType> loop_inputs(const Inference& node, ControlFlow::Turn turn) {
  std::vector<TensorType> types = {{DType::int64, counter_shape(node.node(), 0)},
                                   {DType::boolean, counter_shape(node.node(), 1)}};
  for (int index = first_carried; index < node.input_count(); ++index) {
    const TensorType initial = node.input(index);
    types.push_back(turn == ControlFlow::Turn::first ? initial : TensorType{initial.dtype});
  }
  return types;
}

Dims stacked_shape(int64_t count, const Dims& shape) {
  Dims stacked = {count};
  std::ranges::copy(shape, std::back_inserter(stacked));
  return stacked;
}

std::vector<TensorType> loop_outputs(const Inference& node) {
  const int carried = carried_count(node.node());
  const int64_t count = std::max<int64_t>(carried, std::ssize(node.node().outputs));
  const std::vector<TensorType> results = node.body(0);
  if (std::ssize(results) < 1 + count) {
    fail("body must have ", 1 + count, " outputs, got ", results.size());
  }

  // What holds for the first turn holds for all if the body gives back the shapes that it took.
  std::vector<TensorType> types;
  bool keeps_shapes = true;
  for (int index = 0; index < carried; ++index) {
    const TensorType& initial = types.emplace_back(node.input(first_carried + index));
    const TensorType& next = results[1 + index];
    if (next.dtype != initial.dtype) {
      fail("the body turns carried value ", index, " from ", initial.dtype, " to ", next.dtype);
    }
    keeps_shapes = keeps_shapes && (!initial.shape || (next.shape && initial.admits(*next.shape)));
  }
  for (TensorType& type : types) {
    type.shape = keeps_shapes ? type.shape : std::nullopt;
  }

  for (const auto& [dtype, shape] : std::span(results).subspan(1 + carried, count - carried)) {
    const bool has_room = shape && shape->size() < max_rank;
    types.push_back(
        {dtype, has_room ? PartialShape(stacked_shape(unknown_size, *shape)) : std::nullopt});
  }
  return types;
}

// With no turn to show a scanned value's shape, this takes what can be inferred or is declared.
Tensor empty_stack(const TensorType& inferred, const Port& declared) {
  Dims shape = inferred.shape.value_or(TensorType::of(declared).shape.value_or(Dims()));
  std::ranges::replace(shape, unknown_size, 0);
  return Tensor::empty(stacked_shape(0, shape), inferred.dtype);
}

// ONNX's text ignores the body's condition if the node has none. Its reference and ONNX Runtime
// heed it, and so does this.
std::vector<View> run_loop(DynamicCall& call) {
  const Node& loop = call.node();
  const int carried = carried_count(loop);
  const int64_t trip_count =
      call.has_input(0) ? only_element(call.input(0), DType::int64, "the trip count").as<int64_t>()
                        : std::numeric_limits<int64_t>::max();

  const Tensor turn = Tensor::full(counter_shape(loop, 0), 0, DType::int64);
  std::vector<View> state = {turn, Tensor::full(counter_shape(loop, 1), true, DType::boolean)};
  for (int index = 0; index < carried; ++index) {
    state.push_back(call.input(first_carried + index));
  }

  std::vector<Stack> stacks(std::max<int64_t>(std::ssize(loop.outputs) - carried, 0));
  int64_t& turns = *static_cast<int64_t*>(turn.data());
  for (bool goes_on = !call.has_input(1) || is_true(call.input(1)); goes_on && turns < trip_count;
       ++turns) {
    std::vector<View> results = call.run_body(0, state);
    goes_on = is_true(results[0]);
    std::move(results.begin() + 1, results.begin() + 1 + carried, state.begin() + first_carried);
    for (size_t index = 0; index < stacks.size(); ++index) {
      stacks[index].push(results[1 + carried + index]);
    }
  }

  std::vector<View> outputs;
  for (const View& value : std::span(state).subspan(first_carried)) {
    outputs.push_back(turns > 0 ? value : copy(value));
  }
  const std::vector<TensorType> inferred =
      turns == 0 && !stacks.empty() ? call.forecast_body(0, state) : std::vector<TensorType>();
  for (const Stack& stack : stacks) {
    const size_t position = 1 + outputs.size();
    outputs.push_back(turns > 0
                          ? stack.whole()
                          : empty_stack(inferred[position], loop.bodies[0].outputs[position].port));
  }
  return outputs;
}

constexpr std::string_view branch_names[] = {"then_branch", "else_branch"};
constexpr std::string_view loop_body_name[] = {"body"};
constexpr ControlFlow branching = {branch_names, branch_inputs, if_outputs};
constexpr ControlFlow looping = {loop_body_name, loop_inputs, loop_outputs};

constexpr Operator control_flow_rows[] = {
    {.op = Op::If,
     .name = "If",
     .inputs = {shaping("condition")},
     .implementation = {.run = run_if},
     .most_outputs = Operator::any_number,
     .control_flow = &branching},
    {.op = Op::Loop,
     .name = "Loop",
     .inputs = {optional("trip_count"), optional("condition"), optional("initial").variadic()},
     .implementation = {.run = run_loop},
     .most_outputs = Operator::any_number,
     .control_flow = &looping},
};

}  // namespace

std::span<const Operator> control_flow_operators() {
  return control_flow_rows;
}

}  // namespace stridewise::graph

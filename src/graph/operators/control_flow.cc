// If, Loop and Scan, which run the graphs that they hold.

#include <algorithm>
#include <limits>

#include "graph/operators/dynamic_call.h"
#include "graph/operators/row.h"
#include "ops/index/take.h"
#include "ops/reduce/axis_set.h"
#include "ops/shape/rules.h"
#include "ops/shape/stack.h"
#include "ops/stand_in.h"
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

// The types of the carried values, which are the node's inputs from `first` on, and then of the
// stacks. `results` are the body's outputs for those.
std::vector<TensorType> iterated_types(const Inference& node, int first, int carried,
                                       std::span<const TensorType> results) {
  // What holds for the first turn holds for all if the body gives back the shapes that it took.
  std::vector<TensorType> types;
  bool keeps_shapes = true;
  for (int index = 0; index < carried; ++index) {
    const TensorType& initial = types.emplace_back(node.input(first + index));
    const TensorType& next = results[index];
    if (next.dtype != initial.dtype) {
      fail("the body turns carried value ", index, " from ", initial.dtype, " to ", next.dtype);
    }
    keeps_shapes = keeps_shapes && (!initial.shape || (next.shape && initial.admits(*next.shape)));
  }
  for (TensorType& type : types) {
    type.shape = keeps_shapes ? type.shape : std::nullopt;
  }

  for (const auto& [dtype, shape] : results.subspan(carried)) {
    const bool has_room = shape && shape->size() < max_rank;
    types.push_back(
        {dtype, has_room ? PartialShape(stacked_shape(unknown_size, *shape)) : std::nullopt});
  }
  return types;
}

// The body's outputs that the node uses, after the first `skipped`.
std::vector<TensorType> body_results(const Inference& node, int skipped, int carried) {
  const int64_t count = skipped + std::max<int64_t>(carried, std::ssize(node.node().outputs));
  const std::vector<TensorType> results = node.body(0);
  if (std::ssize(results) < count) {
    fail("body must have ", count, " outputs, got ", results.size());
  }
  return {results.begin() + skipped, results.begin() + count};
}

std::vector<TensorType> loop_outputs(const Inference& node) {
  const int carried = carried_count(node.node());
  return iterated_types(node, first_carried, carried, body_results(node, 1, carried));
}

// With no turn to show a scanned value's shape, this takes what can be inferred or is declared.
Tensor empty_stack(const TensorType& inferred, const Port& declared) {
  Dims shape = inferred.shape.value_or(TensorType::of(declared).shape.value_or(Dims()));
  std::ranges::replace(shape, unknown_size, 0);
  return Tensor::empty(stacked_shape(0, shape), inferred.dtype);
}

// The turns of a Loop or a Scan. The body's outputs from `first_result` on are the carried values,
// and then those to be stacked.
class Iteration {
 public:
  Iteration(DynamicCall& call, int first_input, int carried, int first_result)
      : call_(call),
        first_result_(first_result),
        stacks_(std::max<int64_t>(std::ssize(call.node().outputs) - carried, 0)) {
    for (int index = 0; index < carried; ++index) {
      carried_.push_back(call.input(first_input + index));
    }
  }

  int64_t turns() const { return turns_; }

  /// The body takes the carried values between the other two. Returns its first outputs.
  std::vector<View> take_turn(const std::vector<View>& before, const std::vector<View>& after) {
    std::vector<View> results = call_.run_body(0, body_inputs(before, after));
    auto next = results.begin() + first_result_;
    for (View& value : carried_) {
      value = std::move(*next++);
    }
    for (Stack& stack : stacks_) {
      stack.push(*next++);
    }
    ++turns_;
    return results;
  }

  /// The arguments stand for those of a turn, if there was none.
  std::vector<View> outputs(const std::vector<View>& before, const std::vector<View>& after) const {
    std::vector<View> outputs;
    outputs.reserve(carried_.size() + stacks_.size());
    for (const View& value : carried_) {
      outputs.push_back(turns_ > 0 ? value : copy(value));
    }
    const std::vector<TensorType> inferred =
        turns_ == 0 && !stacks_.empty() ? call_.forecast_body(0, body_inputs(before, after))
                                        : std::vector<TensorType>();
    for (const Stack& stack : stacks_) {
      const size_t position = first_result_ + outputs.size();
      outputs.push_back(turns_ > 0 ? stack.whole()
                                   : empty_stack(inferred[position],
                                                 call_.node().bodies[0].outputs[position].port));
    }
    return outputs;
  }

 private:
  std::vector<View> body_inputs(std::vector<View> inputs, const std::vector<View>& after) const {
    inputs.insert(inputs.end(), carried_.begin(), carried_.end());
    inputs.insert(inputs.end(), after.begin(), after.end());
    return inputs;
  }

  DynamicCall& call_;
  int first_result_;
  std::vector<View> carried_;
  std::vector<Stack> stacks_;
  int64_t turns_ = 0;
};

// ONNX's text ignores the body's condition if the node has none. Its reference and ONNX Runtime
// heed it, and so does this.
std::vector<View> run_loop(DynamicCall& call) {
  const Node& loop = call.node();
  const int64_t trip_count =
      call.has_input(0) ? only_element(call.input(0), DType::int64, "the trip count").as<int64_t>()
                        : std::numeric_limits<int64_t>::max();

  const Tensor turn = Tensor::full(counter_shape(loop, 0), 0, DType::int64);
  const std::vector<View> counters = {turn,
                                      Tensor::full(counter_shape(loop, 1), true, DType::boolean)};
  Iteration iteration(call, first_carried, carried_count(loop), 1);
  bool goes_on = !call.has_input(1) || is_true(call.input(1));
  while (goes_on && iteration.turns() < trip_count) {
    *static_cast<int64_t*>(turn.data()) = iteration.turns();
    goes_on = is_true(iteration.take_turn(counters, {})[0]);
  }
  return iteration.outputs(counters, {});
}

// Scan. Its last inputs are sequences, of which each turn gets one slab.

// Which axis each sequence runs along, and which way. A list that is too short goes on with zeros.
struct ScanWays {
  int axis(size_t index, int rank) const {
    return normalize_axis(index < axes.size() ? axes[index] : 0, rank);
  }
  Slice order(size_t index) const {
    return {.step = index < directions.size() && directions[index] != 0 ? -1 : 1};
  }

  // The order of axes that takes a stack to where its axis belongs.
  Dims placing(size_t index, int rank) const {
    Dims axis_order = all_axes(rank);
    std::rotate(axis_order.begin(), axis_order.begin() + 1,
                axis_order.begin() + axis(index, rank) + 1);
    return axis_order;
  }

  Integers axes;
  Integers directions;
};

struct ScanAttributes {
  int64_t sequences;
  ScanWays inputs;
  ScanWays outputs;
};

std::any read_scan(AttributeReader& attributes) {
  const auto list = [&](std::string_view name) { return attributes.get<Integers>(name, {}); };
  return ScanAttributes{attributes.require<int64_t>("num_scan_inputs"),
                        {list("scan_input_axes"), list("scan_input_directions")},
                        {list("scan_output_axes"), list("scan_output_directions")}};
}

int state_count(const Node& scan) {
  const int64_t sequences = scan.options_as<ScanAttributes>().sequences;
  if (sequences < 1 || sequences > scan.own_input_count()) {
    fail("num_scan_inputs must be from 1 to ", scan.own_input_count(), ", got ", sequences);
  }
  return scan.own_input_count() - static_cast<int>(sequences);
}

std::vector<TensorType> scan_inputs(const Inference& node, ControlFlow::Turn turn) {
  const int states = state_count(node.node());
  std::vector<TensorType> types;
  for (int index = 0; index < node.input_count(); ++index) {
    PartialShape& shape = types.emplace_back(node.input(index)).shape;
    if (index < states) {
      shape = turn == ControlFlow::Turn::first ? shape : std::nullopt;
    } else if (shape) {
      const int axis = node.options<ScanAttributes>().inputs.axis(index - states, shape->size());
      shape = AxisSet::only(axis, shape->size()).remove(*shape);
    }
  }
  return types;
}

std::vector<TensorType> scan_outputs(const Inference& node) {
  const int states = state_count(node.node());
  std::vector<TensorType> types = iterated_types(node, 0, states, body_results(node, 0, states));
  for (size_t index = states; index < types.size(); ++index) {
    if (PartialShape& shape = types[index].shape) {
      shape = permuted(
          *shape, node.options<ScanAttributes>().outputs.placing(index - states, shape->size()));
    }
  }
  return types;
}

std::vector<View> run_scan(DynamicCall& call) {
  const auto& given = call.node().options_as<ScanAttributes>();
  const int states = state_count(call.node());
  std::vector<View> sequences;
  std::vector<View> slabs;
  for (int index = 0; index < given.sequences; ++index) {
    const View& x = call.input(states + index);
    const Dims order = inverse_order(given.inputs.placing(index, x.rank()));
    const Dims& shape =
        sequences.emplace_back(x.permute(order).slice(0, given.inputs.order(index))).shape();
    if (shape[0] != sequences[0].shape()[0]) {
      fail("the sequences must have one length, got ", sequences[0].shape()[0], " and ", shape[0]);
    }
    slabs.push_back(stand_in(TensorSpec::dense(x.dtype(), {shape.begin() + 1, shape.end()})));
  }

  Iteration iteration(call, 0, states, 0);
  while (iteration.turns() < sequences[0].shape()[0]) {
    std::ranges::transform(sequences, slabs.begin(), [&](const View& sequence) {
      return select(sequence, 0, iteration.turns());
    });
    iteration.take_turn({}, slabs);
  }

  std::vector<View> outputs = iteration.outputs({}, slabs);
  for (size_t index = 0; states + index < outputs.size(); ++index) {
    View& stack = outputs[states + index];
    stack = stack.slice(0, given.outputs.order(index))
                .permute(given.outputs.placing(index, stack.rank()));
  }
  return outputs;
}

constexpr std::string_view branch_names[] = {"then_branch", "else_branch"};
constexpr std::string_view loop_body_name[] = {"body"};
constexpr ControlFlow branching = {branch_names, branch_inputs, if_outputs};
constexpr ControlFlow looping = {loop_body_name, loop_inputs, loop_outputs};
constexpr ControlFlow scanning = {loop_body_name, scan_inputs, scan_outputs};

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
    {.op = Op::Scan,
     .name = "Scan",
     .inputs = {InputPort("states_and_sequences").variadic()},
     .implementation = {.read = read_scan, .run = run_scan},
     .most_outputs = Operator::any_number,
     .control_flow = &scanning},
};

}  // namespace

std::span<const Operator> control_flow_operators() {
  return control_flow_rows;
}

}  // namespace stridewise::graph

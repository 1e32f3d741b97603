// How an operator joins the graph: one row in a table, and a function that plans a node.
//
// That function only translates. It reads attributes and input specs, asks src/ops for the output
// shapes and a plan, and hands back a step that runs the plan. It is called once per set of input
// shapes, and also to fold constants. Errors that it throws get the node's name put in front.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "graph/ir/graph.h"
#include "ops/tensor_spec.h"

namespace stridewise {
struct RowLayer;
}

namespace stridewise::graph {

/// A step's tensors, laid out as planned. Those that are left out are empty views.
struct Operands {
  std::span<const View> inputs;
  std::span<const MutableView> outputs;
  std::byte* scratch;  ///< Starts a cache line.
};

/// `run` allocates only to pack weights, and many threads may call it at once. It is skipped if
/// every output is empty. It may throw for data that no plan can foresee, such as an index out of
/// range.
struct Step {
  std::function<void(const Operands&)> run;
  int64_t scratch_bytes = 0;
  std::string algorithm{};
  double operations = 0;

  /// Whether output 0 may be the very same view as an input.
  bool works_in_place = false;

  /// Set if the step only puts its inputs side by side along this axis. The planner then tries to
  /// have them written there in the first place, so `run` may find some of them in its output.
  std::optional<int> joined_axis{};

  /// Set if the same work can be done a band of rows at a time, from input 0 and a fused residual.
  std::shared_ptr<const RowLayer> rows{};

  /// Says why `algorithm` was chosen. Only an explanation asks.
  std::function<std::string()> reason{};
};

/// What an operator sees of its node while it plans. Inputs may have any strides.
class NodePlanner {
 public:
  virtual ~NodePlanner() = default;

  virtual const Node& node() const = 0;
  const Attributes& attributes() const { return node().attributes; }

  /// Whether transform algorithms are off.
  virtual bool is_strict() const = 0;

  /// Whether the graph's inputs leave more than their batch size open.
  virtual bool has_open_sizes() const = 0;

  // An input after the last that an operator asks about makes the node malformed.
  virtual int input_count() const = 0;
  virtual bool has_input(int index) const = 0;

  int output_count() const { return static_cast<int>(node().outputs.size()); }
  bool has_output(int index) const {
    return index < output_count() && node().outputs[index] != no_value;
  }

  /// Throws if the input is left out.
  virtual const TensorSpec& input(int index) const = 0;

  /// The data of an input that the operator lists in `planned_inputs`.
  virtual const Tensor& value(int index) const = 0;

  /// The same as a list, from any integer type.
  Integers integers(int index) const;

  /// The data of an input that is the same in every plan, such as weights.
  virtual std::optional<Tensor> constant(int index) const = 0;

  /// An object that all of this node's plans share, such as packed weights. `make` returns a shared
  /// pointer, and may depend only on attributes and constants.
  template <class T, class Make>
  std::shared_ptr<const T> shared(const Make& make) const {
    return std::static_pointer_cast<const T>(shared_object(make));
  }

  /// By the operator's `result`.
  virtual DType output_type(int index) const = 0;

  // Each output that the node has gets one of the next three calls.

  /// An output that the step writes. The planner has the last word on its strides, and returns
  /// them; without a `preferred` layout it follows input 0.
  virtual TensorSpec add_output(int index, DType dtype, const Dims& shape,
                                std::optional<Layout> preferred = std::nullopt) = 0;

  /// An output that is only a view of an input, and costs nothing to run. `transform` must not read
  /// the data. If it throws for these strides, as a reshape may, it gets a row-major copy instead.
  virtual void add_view(int index, int input,
                        const std::function<View(const View&)>& transform) = 0;

  /// An output whose data is known already.
  virtual void add_value(int index, Tensor value) = 0;

  /// Needed if `add_output` was called.
  virtual void set_step(Step step) = 0;

 private:
  virtual std::shared_ptr<const void> shared_object(
      const std::function<std::shared_ptr<const void>()>& make) const = 0;
};

/// A set of input positions, as in `inputs_at(1, 2)`.
template <class... Index>
constexpr uint32_t inputs_at(Index... index) {
  return ((uint32_t{1} << index) | ... | 0);
}

/// With nothing for those that are left out.
using InputTypes = std::span<const std::optional<DType>>;

/// The type of one of a node's outputs.
using TypeRule = DType (*)(const Node& node, InputTypes inputs, int output);

/// A malformed node gets some type or other, and planning refuses it.
template <size_t Index>
DType like_input(const Node& /*node*/, InputTypes inputs, int /*output*/) {
  return Index < inputs.size() ? inputs[Index].value_or(DType::float32) : DType::float32;
}

template <DType Type>
DType always(const Node& /*node*/, InputTypes /*inputs*/, int /*output*/) {
  return Type;
}

template <TypeRule First, TypeRule Others>
DType first_and_others(const Node& node, InputTypes inputs, int output) {
  return (output == 0 ? First : Others)(node, inputs, output);
}

struct Operator {
  /// Whether a file may give the node this attribute. Any other would be ignored.
  bool takes(std::string_view attribute) const;

  std::string_view type;
  void (*plan)(NodePlanner& planner);

  /// ONNX's, with spaces between them.
  std::string_view attributes = {};

  /// The inputs whose data planning needs. They are worked out first, and whichever of the graph's
  /// inputs they depend on become part of a cached plan's key.
  uint32_t planned_inputs = 0;

  TypeRule result = like_input<0>;

  /// Whether the outputs follow from the inputs' shapes alone, as Shape's do.
  bool reads_only_shapes = false;

  /// Whether it changes layout more cheaply than a copy after it would.
  bool writes_any_layout = false;
};

/// Null if there is no such operator.
const Operator* find_operator(std::string_view type);

}  // namespace stridewise::graph

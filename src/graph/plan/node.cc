#include "graph/plan/node.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/fail.h"
#include "graph/ir/fusion.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

// Planning reads shapes, pads and the like. A longer list can only be a mistake.
constexpr int64_t max_planned_elements = int64_t{1} << 20;

class Planning final : public NodePlanner {
 public:
  Planning(const Node& node, bool row_major, SharedObjects& shared, PlanBuilder& builder)
      : node_(node),
        row_major_(row_major),
        shared_(shared),
        builder_(builder),
        inputs_(node.inputs.size()),
        outputs_(node.outputs.size()),
        written_(node.outputs.size()) {
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] != no_value) {
        inputs_[index] = builder.location_of(node.inputs[index]);
      }
    }
  }

  const Node& node() const override { return node_; }
  bool is_strict() const override { return builder_.graph().is_strict; }

  bool has_open_sizes() const override {
    const auto& inputs = builder_.graph().inputs;
    return std::any_of(inputs.begin(), inputs.end(), [](const Terminal& input) {
      const auto& shape = input.port.shape;
      return !shape || std::any_of(shape->begin() + (shape->empty() ? 0 : 1), shape->end(),
                                   [](const Dimension& axis) { return !axis.size; });
    });
  }

  int input_count() const override {
    inputs_asked_ = static_cast<int>(node_.inputs.size());
    return inputs_asked_;
  }

  bool has_input(int index) const override {
    inputs_asked_ = std::max(inputs_asked_, index + 1);
    return index < std::ssize(node_.inputs) && node_.inputs[index] != no_value;
  }

  const TensorSpec& input(int index) const override { return input_location(index).spec; }

  const Tensor& value(int index) const override {
    const Location& location = input_location(index);
    if (!builder_.is_known(location)) {
      fail("input ", index, " is not known until the model runs");
    }
    if (element_count(location.spec.shape) > max_planned_elements) {
      fail("input ", index, " must have at most ", max_planned_elements, " elements, got shape ",
           location.spec.shape);
    }
    return values_.try_emplace(index, copy(builder_.data_at(location))).first->second;
  }

  std::optional<Tensor> constant(int index) const override {
    return has_input(index) ? builder_.graph().values[node_.inputs[index]].constant : std::nullopt;
  }

  DType output_type(int index) const override {
    std::vector<std::optional<DType>> types;
    for (const Location& input : inputs_) {
      types.push_back(input.storage == no_storage ? std::nullopt : std::optional(input.spec.dtype));
    }
    return find_operator(node_.type)->result(node_, types, index);
  }

  TensorSpec add_output(int index, DType dtype, const Dims& shape,
                        std::optional<Layout> preferred) override {
    const Layout layout = row_major_ ? Layout::row_major : preferred.value_or(inherited(shape));
    const TensorSpec spec = TensorSpec::dense(dtype, shape, layout);
    if (!has_output(index)) {
      return spec;
    }
    outputs_[index] = written_[index] = builder_.add_result(node_.outputs[index], spec);
    return outputs_[index].spec;
  }

  void add_view(int index, int input, const std::function<View(const View&)>& transform) override {
    const auto transformed = [&](const Location& source) {
      const View before = stand_in(source.spec);
      const View after = transform(before);
      return Location{source.storage, TensorSpec::of(after),
                      source.offset + after.offset() - before.offset()};
    };

    if (!has_output(index)) {
      return;
    }
    const Location& source = input_location(input);
    try {
      outputs_[index] = transformed(source);
    } catch (const Error&) {
      outputs_[index] = transformed(builder_.add_copy(source, name()));
    }
  }

  void add_value(int index, Tensor value) override {
    if (has_output(index)) {
      outputs_[index] = builder_.add_known(value);
    }
  }

  void set_step(Step step) override { step_ = std::move(step); }

  void commit() {
    for (size_t index = inputs_asked_; index < node_.inputs.size(); ++index) {
      if (node_.inputs[index] != no_value) {
        fail("input ", index, " is given, but ", node_.type, " has no such input");
      }
    }
    for (int index = 0; index < output_count(); ++index) {
      if (has_output(index) && outputs_[index].storage == no_storage) {
        fail("output ", index, " is asked for, but ", node_.type, " has no such output");
      }
    }

    for (int index = 0; index < output_count(); ++index) {
      if (has_output(index)) {
        builder_.place(node_.outputs[index], outputs_[index]);
      }
    }
    builder_.add_step(
        {name(), types_of(node_), std::move(step_), std::move(inputs_), std::move(written_)});
  }

 private:
  std::shared_ptr<const void> shared_object(
      const std::function<std::shared_ptr<const void>()>& make) const override {
    return shared_.get(&node_, make);
  }

  const Location& input_location(int index) const {
    if (!has_input(index)) {
      fail("input ", index, " is missing");
    }
    return inputs_[index];
  }

  Layout inherited(const Dims& shape) const {
    if (!has_input(0) || input(0).rank() != shape.size()) {
      return Layout::row_major;
    }
    return layout_like(input(0).shape, input(0).strides);
  }

  const std::string& name() const {
    return node_.name.empty() && has_output(0) ? builder_.graph().values[node_.outputs[0]].name
                                               : node_.name;
  }

  const Node& node_;
  bool row_major_;
  SharedObjects& shared_;
  PlanBuilder& builder_;

  std::vector<Location> inputs_;
  std::vector<Location> outputs_;
  std::vector<Location> written_;  // The outputs that are not views or known.
  mutable int inputs_asked_ = 0;
  mutable std::map<int, Tensor> values_;
  Step step_;
};

}  // namespace

Integers NodePlanner::integers(int index) const {
  const Tensor& data = value(index);
  const NumberKind kind = number_kind(data.dtype());
  if (kind != NumberKind::signed_integer && kind != NumberKind::unsigned_integer) {
    fail("input ", index, " must hold integers, got ", data.dtype());
  }

  Integers list;
  for_each_index(data.shape(), [&](const Dims& at) { list.push_back(data.at(at).as<int64_t>()); });
  return list;
}

void plan_node(const Node& node, bool row_major, SharedObjects& shared, PlanBuilder& builder) {
  Planning planning(node, row_major, shared, builder);
  find_operator(node.type)->plan(planning);
  planning.commit();
}

}  // namespace stridewise::graph

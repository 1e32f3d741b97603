#include "graph/plan/node.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <mutex>

#include "core/check.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "graph/ir/fusion.h"
#include "graph/ir/structure.h"
#include "ops/stand_in.h"

namespace stridewise::graph {
namespace {

// Planning reads shapes, pads and the like. A longer list can only be a mistake.
constexpr int64_t max_planned_elements = int64_t{1} << 20;

// A channel shuffle merges `[N, groups, C / groups, H, W]` into `[N, C, H, W]`.
bool merges_last_channels(const TensorSpec& x, const Dims& shape) {
  return x.rank() == shape.size() + 1 && x.shape[0] == shape[0] &&
         std::equal(shape.begin() + 2, shape.end(), x.shape.begin() + 3) &&
         std::min(x.strides[1], x.strides[2]) == 1;
}

// Patches become an image again, as `[N, C, H / 2, 2, W / 2, 2]` does `[N, C, H, W]`.
bool merges_pixels(const TensorSpec& x, const Dims& shape) {
  int64_t images = 1;
  for (int axis = 0; axis < x.rank(); images *= x.shape[axis++]) {
    if (images == shape[0] && x.shape[axis] == shape[1] && x.strides[axis] == 1) {
      return true;
    }
  }
  return false;
}

// If the channels were last, these are the strides of a copy that leaves them so.
std::optional<Dims> channels_kept_last(const TensorSpec& x, const Dims& shape) {
  if (shape.size() < 4 || shape.size() > 5 ||
      !(merges_last_channels(x, shape) || merges_pixels(x, shape))) {
    return std::nullopt;
  }
  return stand_in(TensorSpec::dense(x.dtype, shape, Layout::channels_last))
      .reshape(x.shape)
      .strides();
}

class Planning final : public NodePlanner {
 public:
  Planning(const Node& node, const NodeSetting& setting, SharedObjects& shared,
           PlanBuilder& builder)
      : node_(node),
        setting_(setting),
        shared_(shared),
        builder_(builder),
        inputs_(node.inputs.size(), &memory_),
        outputs_(node.outputs.size(), &memory_),
        is_written_(node.outputs.size(), false, &memory_) {}

  const Node& node() const override { return node_; }
  const ModelOptions& model_options() const override { return builder_.graph().options; }
  WeightUse weight_use() const override { return setting_.weight_use; }

  const TensorSpec& input(int index) const override { return location(index).spec; }

  View value(int index) const override {
    const Location& known = location(index);
    STRIDEWISE_DCHECK(use_of(node_, index) == Use::shaping && builder_.is_known(known));
    if (element_count(known.spec.shape) > max_planned_elements) {
      fail("input ", index, " must have at most ", max_planned_elements, " elements, got shape ",
           known.spec.shape);
    }
    return builder_.view_at(known);
  }

  std::optional<Tensor> constant(int index) const override {
    if (!has_input(index)) {
      return std::nullopt;
    }
    const Value& value = builder_.graph().values[node_.inputs[index]];
    return value.weights && !value.constant ? value.weights->keep() : value.constant;
  }

  std::optional<WeightTensor> weights(int index) const override {
    const Value& value = builder_.graph().values[node_.inputs[index]];
    return value.constant ? std::optional<WeightTensor>(*value.constant) : value.weights;
  }

  DType input_type(int index) const override {
    const Value& value = builder_.graph().values[node_.inputs[index]];
    return value.may_be_rounded ? value.type.dtype : input(index).dtype;
  }

  void offer_rounding() override {
    rounds_ = builder_.graph().values[node_.outputs[0]].may_be_rounded;
  }

  DType output_type(int index) const override {
    return rounds_ ? DType::bfloat16 : builder_.graph().type(node_.outputs[index]).dtype;
  }

  TensorSpec add_output(int index, const Dims& shape, std::optional<Layout> preferred) override {
    STRIDEWISE_DCHECK(has_output(index));
    const Layout layout = setting_.row_major ? Layout::row_major
                          : preferred        ? *preferred
                                             : inherited(shape);
    outputs_[index] = builder_.add_result(node_.outputs[index],
                                          TensorSpec::dense(output_type(index), shape, layout));
    is_written_[index] = true;
    return outputs_[index].spec;
  }

  void add_view(int index, const std::function<View(const View&)>& transform) override {
    const auto transformed = [&](const Location& source) {
      const View before = stand_in(source.spec);
      const View after = transform(before);
      return Location{source.storage, TensorSpec::of(after),
                      source.offset + after.offset() - before.offset()};
    };

    try {
      outputs_[index] = transformed(location(0));
    } catch (const Error&) {
      const TensorSpec& x = input(0);
      const Dims shape = transform(stand_in(TensorSpec::dense(x.dtype, x.shape))).shape();
      outputs_[index] = transformed(builder_.add_copy(
          location(0), name(), setting_.row_major ? std::nullopt : channels_kept_last(x, shape)));
    }
  }

  void add_value(int index, Tensor value) override { outputs_[index] = builder_.add_known(value); }
  void set_step(Step step) override { step_ = std::move(step); }
  void decline(Declined why) override { declined_ = std::move(why); }

  std::optional<Declined> commit() {
    if (declined_) {
      return declined_;
    }

    // Views and known values need no step.
    if (std::ranges::count(is_written_, true) > 0) {
      builder_.add_step(make_step());
    }
    for (int index = 0; index < output_count(); ++index) {
      if (has_output(index)) {
        STRIDEWISE_DCHECK(is_as_inferred(index));
        builder_.place(node_.outputs[index], outputs_[index]);
      }
    }
    return std::nullopt;
  }

 private:
  std::shared_ptr<const void> shared_object(
      const std::function<std::shared_ptr<const void>()>& make) const override {
    return shared_.get(node_, make);
  }

  // Only on demand, since a layer that has its weights already does not ask for them.
  const Location& location(int index) const {
    STRIDEWISE_DCHECK(has_input(index));
    if (inputs_[index].storage == no_storage) {
      inputs_[index] = builder_.location_of(node_.inputs[index]);
    }
    return inputs_[index];
  }

  // The step has no more use for its list.
  std::vector<Location> step_inputs() {
    std::vector<int> ports = std::move(step_.inputs);
    const bool is_listed = !ports.empty();
    for (int index = 0; !is_listed && index < input_count(); ++index) {
      if (has_input(index) && use_of(node_, index) == Use::data) {
        ports.push_back(index);
      }
    }

    std::vector<Location> locations;
    locations.reserve(std::ranges::count_if(ports, [&](int index) { return has_input(index); }));
    for (const int index : ports) {
      if (has_input(index)) {
        locations.push_back(location(index));
      }
    }
    return locations;
  }

  PlannedStep make_step() {
    std::vector<Location> written;
    for (int index = 0; index < output_count(); ++index) {
      if (is_written_[index]) {
        written.push_back(outputs_[index]);
      }
    }
    std::vector<Location> read = step_inputs();
    return {name(),          std::string(label_of(node_)), std::move(step_),
            std::move(read), std::move(written),           why_float(),
            &node_};
  }

  std::string why_float() const {
    const auto found =
        std::ranges::find(node_.declined, fusion_names::integer_layer, &Declined::fusion);
    return found != node_.declined.end() ? found->reason : "";
  }

  // Passes have relied on the row's rules.
  bool is_as_inferred(int index) const {
    const TensorType& type = builder_.graph().type(node_.outputs[index]);
    return output_type(index) == outputs_[index].spec.dtype &&
           type.admits(outputs_[index].spec.shape);
  }

  Layout inherited(const Dims& shape) const {
    const TensorSpec& first = input(0);
    return first.rank() == shape.size() ? layout_like(first.shape, first.strides)
                                        : Layout::row_major;
  }

  const std::string& name() const { return name_of(builder_.graph(), node_); }

  const Node& node_;
  NodeSetting setting_;
  SharedObjects& shared_;
  PlanBuilder& builder_;

  std::array<std::byte, 16 * sizeof(Location)> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  mutable std::pmr::vector<Location> inputs_;
  std::pmr::vector<Location> outputs_;
  std::pmr::vector<bool> is_written_;  // Whether an output is neither a view nor known.
  bool rounds_ = false;
  Step step_;
  std::optional<Declined> declined_;
};

}  // namespace

SharedObjects::Object SharedObjects::get(const Node& node, const std::function<Object()>& make) {
  std::unique_lock lock(mutex_);
  if (const auto found = objects_.find(&node); found != objects_.end()) {
    return found->second;
  }
  lock.unlock();
  const Object made = make();
  const std::lock_guard again(mutex_);
  return objects_.try_emplace(&node, made).first->second;
}

Integers NodePlanner::integers(int index) const {
  const View data = value(index);
  const NumberKind kind = number_kind(data.dtype());
  if (kind != NumberKind::signed_integer && kind != NumberKind::unsigned_integer) {
    fail("input ", index, " must hold integers, got ", data.dtype());
  }

  Integers list;
  list.reserve(data.size());
  for_each_index(data.shape(), [&](const Dims& at) { list.push_back(data.at(at).as<int64_t>()); });
  return list;
}

TensorSpec NodePlanner::add_broadcast_output() {
  Dims shape;
  for (int index = 0; index < input_count(); ++index) {
    shape = broadcast_shape(shape, input(index).shape);
  }
  for (int index = 0; index < input_count(); ++index) {
    if (const TensorSpec& spec = input(index); spec.shape == shape) {
      return add_output(0, shape, layout_like(shape, spec.strides));
    }
  }
  return add_output(0, shape);
}

Scalar NodePlanner::scalar(int index) const {
  const View data = value(index);
  if (data.size() != 1) {
    fail("input ", index, " must have one element, got shape ", data.shape());
  }
  return data.reshape({}).at({});
}

std::optional<Declined> plan_node(const Node& node, const NodeSetting& setting,
                                  SharedObjects& shared, PlanBuilder& builder) {
  Planning planning(node, setting, shared, builder);
  schema_of(node.op).implementation.plan(planning);
  return planning.commit();
}

}  // namespace stridewise::graph

// What an operator's planning function sees, and what it hands back.
//
// That function only translates. It reads its options and its inputs' specs, and asks src/ops for
// the output shapes and a plan. It is called once per set of input shapes, and also to fold
// constants. Errors that it throws get the node's name put in front.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/ir/schema.h"
#include "ops/computation.h"
#include "ops/conv/weight_use.h"
#include "ops/tensor_spec.h"

namespace stridewise {
struct RowLayer;
}

namespace stridewise::graph {

struct Step {
  /// Calls `complete` unless it has been, or is empty.
  void make_complete() {
    if (complete) {
      std::exchange(complete, nullptr)(*this);
    }
  }

  /// It allocates only to pack weights, and is skipped if every output is empty. It may throw for
  /// data that no plan can foresee, such as an index out of range.
  Computation work{};

  /// The node's inputs that it reads, in the order in which it takes them; those that are left out
  /// are passed over. By default, all whose `Use` is `data`.
  std::vector<int> inputs{};

  std::string algorithm{};
  double operations = 0;

  /// Whether the output may be the very same view as an input.
  bool works_in_place = false;

  /// Whether each run gives other results, so that none may be worked out beforehand.
  bool is_random = false;

  /// Set if the step only puts its inputs side by side along this axis. The planner then tries to
  /// have them written there in the first place, so the work may find some of them in its output.
  std::optional<int> joined_axis{};

  /// Set if the same work can be done a band of rows at a time. Its first input is then the data,
  /// and its second any residual.
  std::shared_ptr<const RowLayer> rows{};

  /// Whether it is a layer, which can become a `PooledLayer`.
  bool takes_pool = false;

  /// Whether it gives the mean of each image and channel. A layer before it may then do that.
  bool averages_pixels = false;

  /// Set if earlier steps can prefetch its weights. The work keeps it alive.
  const WeightReader* weights = nullptr;

  /// Says why `algorithm` was chosen. Only an explanation asks. It may refer into the work.
  std::function<std::string()> reason{};

  /// Sets the fields that take long to work out, which may be any but `inputs`, `operations`,
  /// `is_random` and `joined_axis`. It may run on another thread, while later nodes are planned.
  std::function<void(Step&)> complete{};
};

/// The node has the inputs that its row requires. They may have any strides.
class NodePlanner {
 public:
  virtual ~NodePlanner() = default;

  virtual const Node& node() const = 0;

  virtual const ModelOptions& model_options() const = 0;

  virtual WeightUse weight_use() const = 0;

  int input_count() const { return static_cast<int>(node().inputs.size()); }
  bool has_input(int index) const { return node().input(index) != no_value; }

  /// The number of the input that has this role.
  int port(Role role) const { return schema_of(node().op).inputs.find(role); }

  int output_count() const { return static_cast<int>(node().outputs.size()); }
  bool has_output(int index) const {
    return index < output_count() && node().outputs[index] != no_value;
  }

  /// For an input that is given.
  virtual const TensorSpec& input(int index) const = 0;

  std::optional<TensorSpec> optional_input(int index) const {
    return has_input(index) ? std::optional(input(index)) : std::nullopt;
  }

  /// The data of an input whose `Use` is `shaping`. A step may not keep it.
  virtual View value(int index) const = 0;

  /// The same as a list, from any integer type.
  Integers integers(int index) const;

  /// The same for one that must have a single element.
  Scalar scalar(int index) const;

  /// The data of an input that is the same in every plan.
  virtual std::optional<Tensor> constant(int index) const = 0;

  /// The same for an input that is given and is to be packed. If its role is `Role::weights`, and
  /// no step reads it, the packed form is all that the model keeps of it.
  virtual std::optional<WeightTensor> weights(int index) const = 0;

  /// An object that all of this node's plans share, such as packed weights. `make` returns a shared
  /// pointer, and may depend only on options and constants.
  template <class T, class Make>
  std::shared_ptr<const T> shared(const Make& make) const {
    return std::static_pointer_cast<const T>(shared_object(make));
  }

  /// That of the spec, unless that is bfloat16 standing for float32. See `Value::may_be_rounded`.
  virtual DType input_type(int index) const = 0;

  /// Makes output 0 bfloat16 if it `may_be_rounded`. It comes before that output is added.
  virtual void offer_rounding() = 0;

  /// For an output that the node has.
  virtual DType output_type(int index) const = 0;

  // Each output that the node has gets one of the next three calls.

  /// An output that the step writes. The planner has the last word on its strides, and returns
  /// them; without a `preferred` layout it follows input 0.
  virtual TensorSpec add_output(int index, const Dims& shape,
                                std::optional<Layout> preferred = std::nullopt) = 0;

  /// Output 0, of the shape that all inputs broadcast to. It lies like the first that is as large.
  TensorSpec add_broadcast_output();

  /// An output that is only a view of input 0, and costs nothing to run. `transform` must not read
  /// the data. If it throws for these strides, as a reshape may, it gets a row-major copy instead.
  virtual void add_view(int index, const std::function<View(const View&)>& transform) = 0;

  /// An output whose data is known already.
  virtual void add_value(int index, Tensor value) = 0;

  /// Output 0 is input 0.
  void pass_through() {
    add_view(0, [](const View& x) { return x; });
  }

  /// Needed if `add_output` was called.
  virtual void set_step(Step step) = 0;

  /// In place of all those: a fused node has its parts planned instead.
  virtual void decline(Declined why) = 0;

 private:
  virtual std::shared_ptr<const void> shared_object(
      const std::function<std::shared_ptr<const void>()>& make) const = 0;
};

}  // namespace stridewise::graph

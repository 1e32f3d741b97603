#include "graph/run/pipeline.h"

#include "core/check.h"
#include "graph/ir/fusion.h"
#include "graph/ir/structure.h"
#include "graph/operators/dynamic_call.h"
#include "ops/stand_in.h"
#include "runtime/recent_cache.h"

namespace stridewise::graph {

// A stage with what it needs to run.
struct Pipeline::Station {
  static constexpr size_t plans_kept = 16;

  explicit Station(const Stage& its_stage) : stage(its_stage) {}

  const Stage& stage;
  mutable RecentCache<PlanKey, Plan> plans{plans_kept};
  std::vector<std::unique_ptr<Pipeline>> bodies;
  std::vector<int> output_slots;     // Unless it is the last.
  std::vector<int> last_read_slots;  // Released after this stage.
};

class Pipeline::Call final : public DynamicCall {
 public:
  Call(const Pipeline& pipeline, const Station& station, Executor& executor)
      : pipeline_(pipeline), station_(station), executor_(executor) {}

  const Node& node() const override { return *station_.stage.nodes[0]; }

  const View& input(int index) const override {
    const ValueId value = node().inputs[index];
    const View* constant = pipeline_.graph_.constant(value);
    return constant != nullptr ? *constant
                               : executor_.frame(pipeline_.depth_)[pipeline_.slot_of_.at(value)];
  }

  std::vector<View> run_body(int index, std::vector<View> inputs) override {
    // A body may have no step at all.
    executor_.before_step();
    executor_.inputs() = with_captures(std::move(inputs));
    const std::shared_ptr<const Plan> last = station_.bodies[index]->run_up_to_last(executor_);
    std::vector<Tensor> outputs = executor_.run(*last);
    return {std::make_move_iterator(outputs.begin()), std::make_move_iterator(outputs.end())};
  }

  std::vector<TensorType> forecast_body(int index, std::vector<View> inputs) override {
    std::vector<Forecast> given;
    for (const View& input : with_captures(std::move(inputs))) {
      given.push_back({TensorType::of(input), input.strides()});
    }

    std::vector<StagePreview> stages;
    std::vector<TensorType> types;
    for (const Forecast& output : station_.bodies[index]->preview(given, executor_, stages)) {
      types.push_back(output.type);
    }
    return types;
  }

 private:
  std::vector<View> with_captures(std::vector<View> inputs) const {
    for (int index = node().own_input_count(); index < std::ssize(node().inputs); ++index) {
      inputs.push_back(input(index));
    }
    return inputs;
  }

  const Pipeline& pipeline_;
  const Station& station_;
  Executor& executor_;
};

Pipeline::Pipeline(const Graph& graph, std::span<const Terminal> outputs, SharedObjects& shared,
                   int depth)
    : graph_(graph), depth_(depth), planner_(graph, outputs, shared) {
  for (const Stage& stage : planner_.stages()) {
    Station& station = *stations_.emplace_back(std::make_unique<Station>(stage));
    if (stage.kind == Stage::Kind::dynamic) {
      for (const Graph& body : stage.nodes[0]->bodies) {
        station.bodies.push_back(std::make_unique<Pipeline>(body, body.outputs, shared, depth + 1));
      }
    }
  }
  assign_slots();
}

Pipeline::~Pipeline() = default;

// The graph's inputs come first.
void Pipeline::assign_slots() {
  for (const Terminal& input : graph_.inputs) {
    slot_of_.emplace(input.value, slot_of_.size());
  }

  std::map<int, Station*> last_readers;
  for (const std::unique_ptr<Station>& station : stations_) {
    for (const Stage::Input& input : station->stage.inputs) {
      last_readers[slot_of_.emplace(input.value, slot_of_.size()).first->second] = station.get();
    }
  }
  for (const auto& [slot, station] : last_readers) {
    station->last_read_slots.push_back(slot);
  }
  for (const std::unique_ptr<Station>& station : std::span(stations_).first(stations_.size() - 1)) {
    for (const ValueId output : station->stage.outputs) {
      station->output_slots.push_back(slot_of_.at(output));
    }
  }
}

std::shared_ptr<const Plan> Pipeline::plan_for(const Station& station,
                                               std::span<const View> inputs) const {
  const PlanQuery query(station.stage, inputs);
  return station.plans.get(query, [&] {
    // The first plan packs the weights, and needs every thread for that.
    const bool is_first = station.plans.size() == 0;
    return std::make_shared<const Plan>(is_first ? planner_.plan(station.stage, inputs)
                                                 : planner_.plan_again(station.stage, inputs));
  });
}

std::shared_ptr<const Plan> Pipeline::run_up_to_last(Executor& executor) const {
  if (stations_.size() == 1) {
    return plan_for(*stations_[0], executor.inputs());
  }

  Frame& frame = executor.frame(depth_);
  frame.reset(slot_of_.size());
  for (int slot = 0; slot < std::ssize(executor.inputs()); ++slot) {
    frame.set(slot, std::move(executor.inputs()[slot]));
  }
  for (const std::unique_ptr<Station>& station : std::span(stations_).first(stations_.size() - 1)) {
    if (station->stage.kind == Stage::Kind::dynamic) {
      run_dynamic(*station, executor);
    } else {
      executor.run_into(*load_and_plan(*station, executor), frame, station->output_slots);
    }
    for (const int slot : station->last_read_slots) {
      frame.release(slot);
    }
  }
  return load_and_plan(*stations_.back(), executor);
}

std::shared_ptr<const Plan> Pipeline::load_and_plan(const Station& station,
                                                    Executor& executor) const {
  executor.inputs().clear();
  for (const Stage::Input& input : station.stage.inputs) {
    executor.inputs().push_back(executor.frame(depth_)[slot_of_.at(input.value)]);
  }
  return plan_for(station, executor.inputs());
}

void Pipeline::run_dynamic(const Station& station, Executor& executor) const {
  Call call(*this, station, executor);
  const Node& node = call.node();
  executor.before_step();
  const auto start = Profile::Clock::now();

  std::vector<View> outputs;
  try {
    outputs = schema_of(node.op).implementation.run(call);
  } catch (const Error& error) {
    fail(describe(graph_, node), ": ", error.what());
  }

  // A body's steps have entries of their own.
  if (executor.profile() != nullptr && node.bodies.empty()) {
    executor.profile()->add(
        &station.stage, 0, start,
        {name_of(graph_, node), std::string(label_of(node)), "", outputs[0].shape()});
  }
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (const auto slot = slot_of_.find(node.outputs[index]); slot != slot_of_.end()) {
      STRIDEWISE_DCHECK(graph_.type(slot->first).admits(outputs[index].shape()));
      executor.frame(depth_).set(slot->second, std::move(outputs[index]));
    }
  }
}

std::shared_ptr<const Plan> Pipeline::preview_static(const Station& station, Forecasts& forecasts,
                                                     Executor& executor) const {
  const Stage& stage = station.stage;
  bool has_all_data = true;
  executor.inputs().clear();
  for (const auto [value, is_read] : stage.inputs) {
    const auto [type, strides, data] = forecasts.of(value);
    if (!data && (is_read || !is_complete(type.shape))) {
      return nullptr;
    }
    has_all_data = has_all_data && data;
    executor.inputs().push_back(data ? *data
                                     : stand_in({type.dtype, *type.shape,
                                                 strides ? *strides : dense_strides(*type.shape)}));
  }

  std::shared_ptr<const Plan> plan = plan_for(station, executor.inputs());
  const bool is_foreseeable =
      has_all_data && std::ranges::none_of(plan->steps, &Step::is_random, &PlannedStep::step);
  const std::vector<Tensor> results =
      stage.decides_shapes && is_foreseeable ? executor.run(*plan) : std::vector<Tensor>();
  for (size_t position = 0; position < stage.outputs.size(); ++position) {
    const PlannedOutput& output = plan->outputs[position];
    forecasts.set(stage.outputs[position], {{output.spec.dtype, output.spec.shape},
                                            output.spec.strides,
                                            results.empty() ? output.data : results[position]});
  }
  return plan;
}

std::vector<Forecast> Pipeline::preview(const std::vector<Forecast>& inputs, Executor& executor,
                                        std::vector<StagePreview>& stages) const {
  const Station* current = nullptr;
  const auto preview_body = [&](const Node& node, int index, const std::vector<Forecast>& given) {
    const size_t first = stages.size();
    std::vector<Forecast> outputs = current->bodies[index]->preview(given, executor, stages);
    for (StagePreview& inner : std::span(stages).subspan(first)) {
      inner.body = inner.depth++ == 0 ? schema_of(node.op).control_flow->bodies[index] : inner.body;
    }
    return outputs;
  };

  Forecasts forecasts(graph_, preview_body);
  forecasts.set_inputs(inputs);
  for (const std::unique_ptr<Station>& station : stations_) {
    current = station.get();
    const Stage& stage = station->stage;
    std::shared_ptr<const Plan> plan;
    try {
      plan = stage.kind == Stage::Kind::dynamic ? nullptr
                                                : preview_static(*station, forecasts, executor);
    } catch (const Error&) {
      // A branch may be unfit for these shapes, and never be taken for them.
      if (!graph_.is_body) {
        throw;
      }
    }

    stages.push_back({&graph_, &stage, plan});
    for (const Node* node : plan ? std::span<const Node* const>() : stage.nodes) {
      forecasts.infer(*node);
    }
  }
  return forecasts.outputs();
}

}  // namespace stridewise::graph

#include "graph/run/program.h"

#include "core/fail.h"
#include "graph/ir/structure.h"
#include "graph/passes/passes.h"
#include "graph/plan/key.h"
#include "graph/plan/planner.h"
#include "graph/run/executor.h"
#include "graph/run/ports.h"
#include "runtime/parallel.h"
#include "runtime/recent_cache.h"
#include "stridewise/runtime.h"

namespace stridewise::graph {
namespace {

constexpr size_t plans_kept = 16;

Graph compile(Graph graph, const ModelOptions& options) {
  if (options.threads < 0 || options.threads > max_threads) {
    fail("threads must be from 1 to ", max_threads, ", or 0 for the default; got ",
         options.threads);
  }
  const ThreadLimit limit(options.threads);

  graph.is_strict = options.strict;
  check_structure(graph);
  sort_nodes(graph);
  drop_unused(graph);
  infer_output_types(graph);
  if (options.optimize) {
    optimize(graph);
  } else {
    fold_constants(graph);
    mark_causal_axes(graph);
  }
  return graph;
}

std::vector<Port> ports_of(const std::vector<Terminal>& terminals) {
  std::vector<Port> ports;
  ports.reserve(terminals.size());
  for (const Terminal& terminal : terminals) {
    ports.push_back(terminal.port);
  }
  return ports;
}

}  // namespace

struct Program::State {
  State(Graph source, const ModelOptions& options)
      : graph(compile(std::move(source), options)), threads(options.threads) {}

  const Graph graph;
  const int threads;
  const std::vector<Port> inputs = ports_of(graph.inputs);
  const std::vector<Port> outputs = ports_of(graph.outputs);
  const Planner planner{graph};

  RecentCache<PlanKey, Plan> plans{plans_kept};
  ExecutorPool executors;
};

// What each method starts with: the model's thread count, checked inputs, and their plan.
class Program::Call {
 public:
  Call(State& state, const Inputs& inputs)
      : limit_(state.threads), executor_(state.executors.borrow()) {
    order_inputs(state.inputs, inputs, executor_->inputs());
    const PlanQuery query{state.planner, executor_->inputs(), num_threads(), active_isa()};
    plan_ = state.plans.get(query, [&] {
      const auto plan = std::make_shared<Plan>(state.planner.plan(query.inputs));
      plan->threads = query.threads;
      return std::shared_ptr<const Plan>(plan);
    });
  }

  Executor& executor() const { return *executor_; }
  const std::shared_ptr<const Plan>& plan() const { return plan_; }

 private:
  ThreadLimit limit_;
  ExecutorPool::Loan executor_;
  std::shared_ptr<const Plan> plan_;
};

Program::Program(Graph graph, const ModelOptions& options)
    : state_(std::make_shared<State>(std::move(graph), options)) {
  // A static model needs this plan anyway, so its faults can be found now at no cost.
  bool is_static = true;
  for (size_t position = 0; position < inputs().size(); ++position) {
    is_static =
        is_static && static_shape(inputs()[position]) && !state_->planner.reads_input(position);
  }
  if (is_static) {
    prepare_shapes();
  }
}

const std::vector<Port>& Program::inputs() const {
  return state_->inputs;
}

const std::vector<Port>& Program::outputs() const {
  return state_->outputs;
}

std::shared_ptr<const Plan> Program::plan(const Inputs& inputs) const {
  return Call(*state_, inputs).plan();
}

std::vector<OutputInfo> Program::prepare(const Inputs& inputs) const {
  return plan(inputs)->outputs;
}

Program::Inputs Program::stand_ins(const std::map<std::string, Dims>& shapes) const {
  for (size_t position = 0; position < inputs().size(); ++position) {
    if (state_->planner.reads_input(position)) {
      fail("the values of input '", inputs()[position].name,
           "' decide a shape, so preparing needs the inputs themselves");
    }
  }
  return stand_in_inputs(inputs(), shapes);
}

std::vector<OutputInfo> Program::prepare_shapes(const std::map<std::string, Dims>& shapes) const {
  return prepare(stand_ins(shapes));
}

std::vector<Tensor> Program::run(const Inputs& inputs) const {
  const Call call(*state_, inputs);
  return call.executor().run(*call.plan());
}

void Program::run_into(const std::vector<MutableView>& outputs, const Inputs& inputs) const {
  const Call call(*state_, inputs);
  check_outputs(state_->outputs, call.plan()->outputs, outputs, inputs);
  call.executor().run_into(*call.plan(), outputs);
}

std::vector<LayerProfile> Program::profile(const Inputs& inputs) const {
  const Call call(*state_, inputs);
  std::vector<LayerProfile> layers;
  call.executor().run(*call.plan(), &layers);
  return layers;
}

}  // namespace stridewise::graph

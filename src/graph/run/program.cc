#include "graph/run/program.h"

#include "core/fail.h"
#include "graph/passes/passes.h"
#include "graph/run/pipeline.h"
#include "graph/run/ports.h"
#include "runtime/parallel.h"
#include "runtime/recent_cache.h"

namespace stridewise::graph {
namespace {

Graph compile_on_its_threads(Graph graph, const ModelOptions& options) {
  if (options.threads < 0 || options.threads > max_threads) {
    fail("threads must be from 1 to ", max_threads, ", or 0 for the default; got ",
         options.threads);
  }
  const ThreadLimit limit(options.threads);
  return compile(std::move(graph), options);
}

OutputInfo info_of(const TensorType& type) {
  return {type.dtype, type.shape.value_or(Dims{unknown_rank})};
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

// What computes some of a graph's outputs.
struct Program::Selection {
  Selection(const Graph& graph, std::vector<Terminal> chosen, SharedObjects& shared)
      : outputs(std::move(chosen)), pipeline(graph, outputs, shared) {}

  const std::vector<Terminal> outputs;
  const std::vector<Port> ports = ports_of(outputs);
  const Pipeline pipeline;
};

struct Program::State {
  static constexpr size_t selections_kept = 8;

  std::shared_ptr<const Selection> select(const std::vector<std::string>& names) {
    if (names.empty() || std::ranges::equal(names, whole->ports, {}, {}, &Port::name)) {
      return whole;
    }
    return selections.get(names, [&] {
      std::vector<Terminal> chosen;
      chosen.reserve(names.size());
      for (const std::string& name : names) {
        chosen.push_back(graph.outputs[find_output(whole->ports, name)]);
      }
      return std::make_shared<const Selection>(graph, std::move(chosen), shared);
    });
  }

  const Graph graph;
  const std::vector<Port> inputs = ports_of(graph.inputs);
  SharedObjects shared{};
  const std::shared_ptr<const Selection> whole =
      std::make_shared<const Selection>(graph, graph.outputs, shared);
  RecentCache<std::vector<std::string>, Selection> selections{selections_kept};
  ExecutorPool executors{};
};

// What each method starts with: the model's thread count, and an executor with the checked inputs.
class Program::Call {
 public:
  Call(State& state, const Inputs& inputs, const RunOptions* options = nullptr,
       Profile* profile = nullptr)
      : selection_(options != nullptr ? state.select(options->outputs) : state.whole),
        limit_(state.graph.options.threads),
        executor_(state.executors.borrow()) {
    order_inputs(state.inputs, inputs, executor_->inputs());
    executor_->begin_run(options, profile);
  }

  const std::vector<Port>& outputs() const { return selection_->ports; }
  Executor& executor() const { return *executor_; }
  std::shared_ptr<const Plan> run_up_to_last() const {
    return selection_->pipeline.run_up_to_last(*executor_);
  }

  Preview preview(bool has_data) const {
    Preview preview;
    std::vector<Forecast> given;
    for (const View& input : executor_->inputs()) {
      given.push_back(has_data ? Forecast::of(input) : Forecast{TensorType::of(input)});
      preview.inputs.push_back(info_of(given.back().type));
    }
    for (const Forecast& output : selection_->pipeline.preview(given, *executor_, preview.stages)) {
      preview.outputs.push_back(info_of(output.type));
    }
    return preview;
  }

 private:
  std::shared_ptr<const Selection> selection_;
  ThreadLimit limit_;
  ExecutorPool::Loan executor_;
};

Program::Program(Graph graph, const ModelOptions& options)
    : state_(new State{compile_on_its_threads(std::move(graph), options)}) {
  // A static model needs these plans anyway, so its faults can be found now at no cost.
  if (std::ranges::all_of(inputs(),
                          [](const Port& port) { return static_shape(port).has_value(); })) {
    preview_shapes();
  }
}

const std::vector<Port>& Program::inputs() const {
  return state_->inputs;
}

const std::vector<Port>& Program::outputs() const {
  return state_->whole->ports;
}

Preview Program::preview(const Inputs& inputs) const {
  return Call(*state_, inputs).preview(/*has_data=*/true);
}

Preview Program::preview_shapes(const std::map<std::string, Dims>& shapes) const {
  return Call(*state_, stand_in_inputs(inputs(), shapes)).preview(/*has_data=*/false);
}

std::vector<OutputInfo> Program::prepare(const Inputs& inputs) const {
  return preview(inputs).outputs;
}

std::vector<OutputInfo> Program::prepare_shapes(const std::map<std::string, Dims>& shapes) const {
  return preview_shapes(shapes).outputs;
}

std::vector<Tensor> Program::run(const Inputs& inputs, const RunOptions& options) const {
  const Call call(*state_, inputs, &options);
  return call.executor().run(*call.run_up_to_last());
}

void Program::run_into(const std::vector<MutableView>& outputs, const Inputs& inputs,
                       const RunOptions& options) const {
  const Call call(*state_, inputs, &options);
  const std::shared_ptr<const Plan> last = call.run_up_to_last();
  check_outputs(call.outputs(), last->outputs, outputs, inputs);
  call.executor().run_into(*last, outputs);
}

std::vector<LayerProfile> Program::profile(const Inputs& inputs, const RunOptions& options) const {
  Profile profile;
  const Call call(*state_, inputs, &options, &profile);
  call.executor().run(*call.run_up_to_last());
  return std::move(profile).layers();
}

}  // namespace stridewise::graph

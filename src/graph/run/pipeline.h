// Runs a graph's stages in turn. Each has its own plans, and each body of a node its own pipeline.

#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "graph/ir/inference.h"
#include "graph/plan/key.h"
#include "graph/run/executor.h"
#include "graph/run/preview.h"

namespace stridewise::graph {

/// Many threads may use one at once, each with its own executor.
class Pipeline {
 public:
  /// For some outputs of a compiled graph, which lies inside `depth` others. The first three must
  /// outlive it.
  Pipeline(const Graph& graph, std::span<const Terminal> outputs, SharedObjects& shared,
           int depth = 0);
  ~Pipeline();

  /// Runs every stage but the last on the executor's inputs, which are the graph's. It leaves the
  /// last one's inputs there and returns its plan, which tells the shapes of the outputs.
  std::shared_ptr<const Plan> run_up_to_last(Executor& executor) const;

  /// Plans the stages whose sizes can be known, appends all of them to `stages`, and returns what
  /// is known of the outputs. It runs only those that decide shapes, and only if it has their data.
  std::vector<Forecast> preview(const std::vector<Forecast>& inputs, Executor& executor,
                                std::vector<StagePreview>& stages) const;

 private:
  struct Station;
  class Call;

  void assign_slots();
  std::shared_ptr<const Plan> plan_for(const Station& station, std::span<const View> inputs) const;
  std::shared_ptr<const Plan> load_and_plan(const Station& station, Executor& executor) const;
  void run_dynamic(const Station& station, Executor& executor) const;
  std::shared_ptr<const Plan> preview_static(const Station& station, Forecasts& forecasts,
                                             Executor& executor) const;

  const Graph& graph_;
  const int depth_;
  const Planner planner_;
  std::vector<std::unique_ptr<Station>> stations_;  // One for each stage.

  // Where a frame keeps each value that passes between stages.
  std::unordered_map<ValueId, int> slot_of_;
};

}  // namespace stridewise::graph

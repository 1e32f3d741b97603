#include "explain/dataflow.h"

#include <algorithm>
#include <map>

#include "core/overlap.h"
#include "explain/steps.h"
#include "graph/ir/fusion.h"
#include "graph/ir/structure.h"
#include "ops/stand_in.h"

namespace stridewise::explain {
namespace {

using Sources = std::set<int64_t>;

// Who has written which part of one storage. An in-place concatenation has many writers, and a
// step that reads a slice of it depends only on some.
class Writers {
 public:
  void add(const graph::Location& location, int64_t vertex) {
    parts_.push_back({&location, vertex});
  }

  Sources of(const graph::Location& read) const {
    Sources found;
    for (const auto& [written, vertex] : parts_) {
      if (parts_.size() == 1 || overlap(placed(*written), placed(read))) {
        found.insert(vertex);
      }
    }
    return found;
  }

 private:
  struct Part {
    const graph::Location* location;
    int64_t vertex;
  };

  static View placed(const graph::Location& location) {
    const TensorSpec& spec = location.spec;
    const auto* start = static_cast<const std::byte*>(stand_in(spec).data());
    return View::from_pointer(start + location.offset * element_bits(spec.dtype) / 8, spec.dtype,
                              spec.shape, spec.strides);
  }

  std::vector<Part> parts_;
};

class DataflowTracer {
 public:
  Dataflow trace(const graph::Preview& preview, std::span<const Port> inputs,
                 std::span<const Port> outputs) {
    const graph::Graph* whole = preview.stages.back().graph;
    for (size_t index = 0; index < inputs.size(); ++index) {
      makers_[{whole, whole->inputs[index].value}] = {
          add({.kind = Vertex::Kind::input,
               .name = inputs[index].name,
               .result = partial_type_and_shape(preview.inputs[index])})};
    }

    for (const graph::StagePreview& stage : preview.stages) {
      if (stage.plan) {
        add_steps(stage);
      } else if (!stage.stage->nodes.empty()) {
        add_unplanned(stage);
      }
    }

    for (size_t index = 0; index < outputs.size(); ++index) {
      add({.kind = Vertex::Kind::output,
           .name = outputs[index].name,
           .result = partial_type_and_shape(preview.outputs[index]),
           .sources = makers_[{whole, whole->outputs[index].value}]});
    }
    return {std::move(vertices_)};
  }

 private:
  int64_t add(Vertex vertex) {
    vertices_.push_back(std::move(vertex));
    return std::ssize(vertices_) - 1;
  }

  // A body's inputs come from the If or the Loop that holds it.
  Sources makers_of(const graph::StagePreview& stage, graph::ValueId value) {
    const bool is_handed_in = stage.depth > 0 && std::ranges::count(stage.graph->inputs, value,
                                                                    &graph::Terminal::value) > 0;
    return is_handed_in ? Sources{latest_unplanned_[stage.depth - 1]}
                        : makers_[{stage.graph, value}];
  }

  void add_steps(const graph::StagePreview& stage) {
    using Kind = graph::Storage::Kind;
    const graph::Plan& plan = *stage.plan;
    std::map<graph::StorageId, Writers> writers;
    std::map<graph::ValueId, Sources> results;

    for (const graph::PlannedStep& planned : plan.steps) {
      Sources sources;
      for (const graph::Location& read : planned.inputs) {
        const graph::Storage& storage = plan.storages[read.storage];
        sources.merge(storage.kind == Kind::input
                          ? makers_of(stage, stage.stage->inputs[storage.position].value)
                          : writers[read.storage].of(read));
      }

      const TensorSpec& result = planned.outputs[0].spec;
      const int64_t vertex = add({.name = std::string(planned.name),
                                  .operators = planned.type,
                                  .result = partial_type_and_shape({result.dtype, result.shape}),
                                  .steps = Interval{step_count_, step_count_},
                                  .is_nested = stage.depth > 0,
                                  .operations = planned.step.operations,
                                  .bytes = bytes_moved(plan, planned),
                                  .sources = std::move(sources)});
      ++step_count_;

      for (const graph::Location& written : planned.outputs) {
        writers[written.storage].add(written, vertex);
        if (const graph::Storage& storage = plan.storages[written.storage];
            storage.kind == Kind::output) {
          results[stage.stage->outputs[storage.position]].insert(vertex);
        }
      }
    }
    for (auto& [value, makers] : results) {
      makers_[{stage.graph, value}] = std::move(makers);
    }
  }

  void add_unplanned(const graph::StagePreview& stage) {
    const std::vector<const graph::Node*>& nodes = stage.stage->nodes;
    Vertex vertex = {.kind = Vertex::Kind::unplanned,
                     .name = name_of(*stage.graph, *nodes.front()),
                     .is_nested = stage.depth > 0};
    for (const graph::Node* node : nodes) {
      vertex.operators += concatenate(vertex.operators.empty() ? "" : ", ", label_of(*node));
    }
    for (const graph::Stage::Input& input : stage.stage->inputs) {
      vertex.sources.merge(makers_of(stage, input.value));
    }

    const int64_t index = add(std::move(vertex));
    latest_unplanned_[stage.depth] = index;
    for (const graph::Node* node : nodes) {
      for (const graph::ValueId output : node->outputs) {
        makers_[{stage.graph, output}] = {index};
      }
    }
  }

  std::vector<Vertex> vertices_;
  std::map<std::pair<const graph::Graph*, graph::ValueId>, Sources> makers_;
  std::map<int, int64_t> latest_unplanned_;  // By depth.
  int64_t step_count_ = 0;
};

}  // namespace

Dataflow trace_dataflow(const graph::Preview& preview, std::span<const Port> inputs,
                        std::span<const Port> outputs) {
  return DataflowTracer().trace(preview, inputs, outputs);
}

}  // namespace stridewise::explain

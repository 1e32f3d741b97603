// Each node goes as early as it can. Stages come in rounds of three phases:
//
//   0. The nodes that compute from data what decides a shape. They stand apart so that
//      `prepare` can run them without running the network.
//   1. All other nodes whose inputs are ready.
//   2. The nodes whose shapes depend on data, each in a stage of its own.
//
// Most graphs have only phase 1 of the first round.

#include "graph/plan/stages.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "graph/ir/backwards.h"
#include "graph/ir/schema.h"
#include "graph/ir/structure.h"

namespace stridewise::graph {
namespace {

enum Phase : int { deciding, ordinary, alone, phase_count };

// Calls `visit(value, use)` for each input that the node has.
template <class Visit>
void for_each_input(const Node& node, const Visit& visit) {
  for (int index = 0; index < std::ssize(node.inputs); ++index) {
    if (node.inputs[index] != no_value) {
      visit(node.inputs[index], use_of(node, index));
    }
  }
}

template <class T>
void set_outputs(const Node& node, std::vector<T>& table, const T& entry) {
  for (const ValueId output : node.outputs) {
    if (output != no_value) {
      table[output] = entry;
    }
  }
}

class Cutter {
 public:
  Cutter(const Graph& graph, std::span<const Terminal> outputs)
      : graph_(graph),
        outputs_(outputs),
        is_wanted_(values_behind(graph, outputs)),
        varies_(varying_values(graph)),
        decides_(graph.values.size()),
        is_evaluated_(graph.values.size()) {
    find_shaping_values();
  }

  Staging cut() && {
    std::vector<Stage> stages = group_nodes();
    if (stages.empty() || stages.back().kind == Stage::Kind::dynamic) {
      stages.emplace_back();
    }
    connect(stages);
    return {std::move(stages), std::move(is_evaluated_)};
  }

 private:
  void find_shaping_values() {
    for (const Node& node : Backwards(graph_.nodes)) {
      const bool is_evaluated = any_output(node, is_evaluated_);
      const bool decides = any_output(node, decides_) && !schema_of(node.op).is_dynamic();
      for_each_input(node, [&](ValueId input, Use use) {
        if (use == Use::shaping) {
          (varies_[input] ? decides_ : is_evaluated_)[input] = true;
        } else if (use == Use::data) {
          is_evaluated_[input] = is_evaluated_[input] || is_evaluated;
          decides_[input] = decides_[input] || decides;
        }
      });
    }
  }

  Stage::Kind kind_of(const Node& node) const {
    bool is_shaped_by_data = false;
    for_each_input(node, [&](ValueId input, Use use) {
      is_shaped_by_data = is_shaped_by_data || (use == Use::shaping && varies_[input]);
    });
    return schema_of(node.op).is_dynamic() ? Stage::Kind::dynamic
           : is_shaped_by_data             ? Stage::Kind::shaped_by_data
                                           : Stage::Kind::shaped_by_shapes;
  }

  // A position counts phases from the start.
  int position_of(const Node& node, int earliest) const {
    const auto next = [&](Phase phase) {
      return earliest + (phase - earliest % phase_count + phase_count) % phase_count;
    };
    if (kind_of(node) != Stage::Kind::shaped_by_shapes) {
      return next(alone);
    }
    if (!any_output(node, decides_)) {
      return next(ordinary);
    }
    return any_output(node, varies_) ? next(deciding) : std::min(next(deciding), next(ordinary));
  }

  std::vector<Stage> group_nodes() const {
    std::map<int, std::vector<const Node*>> nodes_at;
    std::vector<int> positions(graph_.values.size());
    for (const Node& node : graph_.nodes) {
      if (!any_output(node, is_wanted_)) {
        continue;
      }

      int earliest = 0;
      for_each_input(node, [&](ValueId input, Use /*use*/) {
        earliest = std::max(earliest, positions[input]);
      });
      const int position = position_of(node, earliest);
      nodes_at[position].push_back(&node);
      set_outputs(node, positions, position);
    }

    std::vector<Stage> stages;
    for (const auto& [position, nodes] : nodes_at) {
      if (position % phase_count != alone) {
        stages.push_back({.nodes = nodes, .decides_shapes = position % phase_count == deciding});
        continue;
      }
      for (const Node* node : nodes) {
        stages.push_back({.kind = kind_of(*node),
                          .nodes = {node},
                          .decides_shapes = any_output(*node, decides_)});
      }
    }
    return stages;
  }

  // Gives each stage its inputs and outputs.
  void connect(std::vector<Stage>& stages) const {
    std::vector<Stage*> sources(graph_.values.size());
    std::vector<bool> is_exported(graph_.values.size());
    for (Stage& stage : stages) {
      std::unordered_map<ValueId, size_t> positions;
      const auto add_input = [&](ValueId value, bool is_read) {
        if (sources[value] == &stage || graph_.values[value].is_constant()) {
          return;
        }
        if (positions.emplace(value, stage.inputs.size()).second) {
          stage.inputs.push_back({value});
        }
        stage.inputs[positions.at(value)].is_read |= is_read;
        if (sources[value] != nullptr && !is_exported[value]) {
          sources[value]->outputs.push_back(value);
          is_exported[value] = true;
        }
      };

      for (const Terminal& input : stages.size() == 1 ? graph_.inputs : std::vector<Terminal>()) {
        add_input(input.value, /*is_read=*/false);
      }
      for (const Node* node : stage.nodes) {
        const bool is_evaluated = any_output(*node, is_evaluated_);
        for_each_input(*node, [&](ValueId input, Use use) {
          add_input(input, use == Use::shaping || (use == Use::data && is_evaluated));
        });
        set_outputs(*node, sources, &stage);
      }
      if (&stage == &stages.back()) {
        for (const Terminal& output : outputs_) {
          add_input(output.value, /*is_read=*/false);
          stage.outputs.push_back(output.value);
        }
      }
    }
  }

  const Graph& graph_;
  std::span<const Terminal> outputs_;

  // One entry per value.
  std::vector<bool> is_wanted_;
  std::vector<bool> varies_;   // It depends on the inputs' data, and not only on their shapes.
  std::vector<bool> decides_;  // A shape depends on it by way of a value that varies.
  std::vector<bool> is_evaluated_;
};

}  // namespace

Staging cut_into_stages(const Graph& graph, std::span<const Terminal> outputs) {
  return Cutter(graph, outputs).cut();
}

}  // namespace stridewise::graph

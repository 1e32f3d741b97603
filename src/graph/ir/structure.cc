#include "graph/ir/structure.h"

#include <algorithm>
#include <queue>
#include <set>

#include "core/fail.h"
#include "graph/ir/backwards.h"
#include "graph/ir/fusion.h"

namespace stridewise::graph {
namespace {

constexpr int no_node = -1;

void check_indices(const Graph& graph) {
  const auto exists = [&](ValueId value) { return value >= 0 && value < std::ssize(graph.values); };
  const auto is_valid = [&](ValueId value) { return value == no_value || exists(value); };

  for (const Node& node : graph.nodes) {
    if (!std::all_of(node.inputs.begin(), node.inputs.end(), is_valid) ||
        !std::all_of(node.outputs.begin(), node.outputs.end(), is_valid)) {
      fail("node '", node.name, "' (", label_of(node), ") refers to a value that does not exist");
    }
    if (std::none_of(node.outputs.begin(), node.outputs.end(), exists)) {
      fail("node '", node.name, "' (", label_of(node), ") has no output");
    }
  }
  for (const auto* terminals : {&graph.inputs, &graph.outputs}) {
    for (const Terminal& terminal : *terminals) {
      if (!exists(terminal.value)) {
        fail("'", terminal.port.name, "' refers to a value that does not exist");
      }
    }
  }
}

void check_terminals(const Graph& graph) {
  if (graph.outputs.empty()) {
    fail("the graph has no outputs");
  }

  std::set<std::string_view> names;
  for (const Terminal& input : graph.inputs) {
    if (!names.insert(input.port.name).second) {
      fail("the graph has two inputs called '", input.port.name, "'");
    }
  }
}

void check_sources(const Graph& graph) {
  std::vector<bool> has_source(graph.values.size());
  const auto add_source = [&](ValueId value) {
    if (has_source[value]) {
      fail("value '", graph.values[value].name, "' has more than one source");
    }
    has_source[value] = true;
  };

  for (size_t value = 0; value < graph.values.size(); ++value) {
    has_source[value] = graph.values[value].constant.has_value();
  }
  for (const Terminal& input : graph.inputs) {
    add_source(input.value);
  }
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) {
      if (output != no_value) {
        add_source(output);
      }
    }
  }

  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (input != no_value && !has_source[input]) {
        fail(describe(graph, node), " reads '", graph.values[input].name,
             "', which nothing produces");
      }
    }
  }
  for (const Terminal& output : graph.outputs) {
    if (!has_source[output.value]) {
      fail("nothing produces the output '", output.port.name, "'");
    }
  }
}

// For each node, the nodes that it reads: one entry per input that a node produces.
std::vector<std::vector<int>> predecessors_of(const Graph& graph) {
  std::vector<int> producers(graph.values.size(), no_node);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId output : graph.nodes[index].outputs) {
      if (output != no_value) {
        producers[output] = index;
      }
    }
  }

  std::vector<std::vector<int>> predecessors(graph.nodes.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const ValueId input : graph.nodes[index].inputs) {
      if (input != no_value && producers[input] != no_node) {
        predecessors[index].push_back(producers[input]);
      }
    }
  }
  return predecessors;
}

// A node that still waits may only be downstream of a cycle. Walking back long enough ends on one.
int node_on_cycle(const std::vector<std::vector<int>>& predecessors,
                  const std::vector<size_t>& waiting) {
  int node = static_cast<int>(std::max_element(waiting.begin(), waiting.end()) - waiting.begin());
  for (std::vector<bool> seen(waiting.size()); !seen[node];) {
    seen[node] = true;
    node = *std::find_if(predecessors[node].begin(), predecessors[node].end(),
                         [&](int earlier) { return waiting[earlier] > 0; });
  }
  return node;
}

void count_constants_of_parts(const Graph& graph, const Node& node, std::vector<int>& readers) {
  for (const Node& part : parts_of(node)) {
    for (const ValueId input : part.inputs) {
      if (input != no_value && graph.values[input].constant) {
        ++readers[input];
      }
    }
    count_constants_of_parts(graph, part, readers);
  }
}

// Otherwise the nodes keep their order.
void sort_nodes(Graph& graph) {
  const std::vector<std::vector<int>> predecessors = predecessors_of(graph);
  std::vector<std::vector<int>> successors(graph.nodes.size());
  std::vector<size_t> waiting(graph.nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const int earlier : predecessors[index]) {
      successors[earlier].push_back(index);
    }
    waiting[index] = predecessors[index].size();
    if (waiting[index] == 0) {
      ready.push(index);
    }
  }

  std::vector<Node> sorted;
  sorted.reserve(graph.nodes.size());
  while (!ready.empty()) {
    const int index = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.nodes[index]));
    for (const int later : successors[index]) {
      if (--waiting[later] == 0) {
        ready.push(later);
      }
    }
  }

  if (sorted.size() < graph.nodes.size()) {
    fail("the graph has a cycle through ",
         describe(graph, graph.nodes[node_on_cycle(predecessors, waiting)]));
  }
  graph.nodes = std::move(sorted);
}

void check_at_depth(Graph& graph, int depth) {
  if (depth > max_nesting) {
    fail("graphs are nested more than ", max_nesting, " deep");
  }
  check_indices(graph);
  check_terminals(graph);
  check_sources(graph);
  sort_nodes(graph);
  drop_unused(graph);

  for (Node& node : graph.nodes) {
    with_context(describe(graph, node), [&] {
      parse_node(node);
      for (Graph& body : node.bodies) {
        check_at_depth(body, depth + 1);
      }
    });

    // Further outputs are by-products of the first.
    if (node.outputs[0] == no_value && schema_of(node.op).most_outputs != Operator::any_number) {
      node.outputs[0] = graph.add_value(node.name);
    }
  }
}

}  // namespace

std::string describe(const Graph& graph, const Node& node) {
  const std::string_view type = schema_of(node.op).name;
  const char* const turn = node.is_turned ? ", which runs with height and width swapped" : "";
  if (node.name.empty() && node.outputs[0] != no_value) {
    return concatenate("the ", type, " node that produces '", name_of(graph, node), "'", turn);
  }
  return concatenate("node '", node.name, "' (", type, ")", turn);
}

const std::string& name_of(const Graph& graph, const Node& node) {
  return node.name.empty() && node.outputs[0] != no_value ? graph.values[node.outputs[0]].name
                                                          : node.name;
}

void check_and_sort(Graph& graph) {
  check_at_depth(graph, 0);
}

std::vector<int> count_readers(const Graph& graph) {
  std::vector<int> readers(graph.values.size());
  for (const Terminal& output : graph.outputs) {
    ++readers[output.value];
  }
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (input != no_value) {
        ++readers[input];
      }
    }
    count_constants_of_parts(graph, node, readers);
  }
  return readers;
}

bool any_output(const Node& node, const std::vector<bool>& flags) {
  return std::ranges::any_of(node.outputs,
                             [&](ValueId output) { return output != no_value && flags[output]; });
}

std::vector<bool> values_behind(const Graph& graph, std::span<const Terminal> outputs) {
  std::vector<bool> used(graph.values.size());
  for (const Terminal& output : outputs) {
    used[output.value] = true;
  }

  for (const Node& node : Backwards(graph.nodes)) {
    if (!any_output(node, used)) {
      continue;
    }
    for (const ValueId input : node.inputs) {
      if (input != no_value) {
        used[input] = true;
      }
    }
  }
  return used;
}

std::vector<bool> varying_values(const Graph& graph) {
  std::vector<bool> varies(graph.values.size());
  for (const Terminal& input : graph.inputs) {
    varies[input.value] = true;
  }
  for (const Node& node : graph.nodes) {
    bool is_varying = schema_of(node.op).is_dynamic() || schema_of(node.op).has(is_random);
    for (int index = 0; index < std::ssize(node.inputs); ++index) {
      const ValueId input = node.inputs[index];
      is_varying |= input != no_value && varies[input] && use_of(node, index) != Use::measure;
    }
    for (const ValueId output : node.outputs) {
      if (output != no_value) {
        varies[output] = is_varying;
      }
    }
  }
  return varies;
}

void drop_unused(Graph& graph) {
  const std::vector<bool> used = values_behind(graph, graph.outputs);
  std::erase_if(graph.nodes, [&](const Node& node) { return !any_output(node, used); });

  const std::vector<int> readers = count_readers(graph);
  for (size_t value = 0; value < graph.values.size(); ++value) {
    if (readers[value] == 0) {
      graph.values[value].drop_constant();
    }
  }
}

}  // namespace stridewise::graph

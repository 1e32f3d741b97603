// Element-wise nodes that serve only each other become one formula, whatever they spell.

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "graph/ir/fusion.h"
#include "graph/ir/row_operation.h"
#include "graph/ir/structure.h"
#include "graph/operators/options.h"
#include "graph/passes/passes.h"

namespace stridewise::graph {
namespace {

using FormulaTerm = Formula::Term;

class FormulaFinder {
 public:
  explicit FormulaFinder(Graph& graph)
      : graph_(graph), readers_(count_readers(graph)), producers_(graph.values.size(), -1) {
    for (const Node& node : graph.nodes) {
      std::optional<RowOperation> operation = row_operation_of(graph, node);
      if (operation && !tensors_of(node, *operation).empty()) {
        producers_[node.outputs[0]] = static_cast<int>(operations_.size());
      }
      operations_.push_back(std::move(operation));
    }
  }

  // Only formulas whose one input `is_source`, and which take all of its readers.
  void fuse_after(const std::vector<bool>& is_source) {
    std::vector<ValueId> sources(graph_.values.size(), no_value);
    const auto source_of = [&](ValueId value) { return is_source[value] ? value : sources[value]; };
    for (const Node& node : graph_.nodes) {
      if (const int index = node.outputs[0] == no_value ? -1 : producers_[node.outputs[0]];
          index >= 0) {
        const std::vector<ValueId> tensors = tensors_of(index);
        const ValueId source = source_of(tensors[0]);
        const auto shares_it = [&](ValueId tensor) { return source_of(tensor) == source; };
        sources[node.outputs[0]] = std::ranges::all_of(tensors, shares_it) ? source : no_value;
      }
    }

    fuse([&](const Group& group) {
      const Node& last = graph_.nodes[*group.members.rbegin()];
      const ValueId source = sources[last.outputs[0]];
      const bool is_activation =
          group.members.size() == 1 && schema_of(last.op).activation != nullptr;
      return source != no_value && !is_activation && group.reads.size() == 1 &&
             group.reads.contains(source) && group.reads.at(source) == readers_[source] &&
             graph_.type(source).dtype == graph_.type(last.outputs[0]).dtype;
    });
  }

  // Truths that are to be stored are quicker as bytes.
  void fuse_all() {
    fuse([&](const Group& group) {
      const ValueId result = graph_.nodes[*group.members.rbegin()].outputs[0];
      return group.members.size() > 1 && graph_.type(result).dtype != DType::boolean;
    });
  }

 private:
  struct Group {
    std::set<int> members;
    std::map<ValueId, int> reads;  // How often the members read each tensor from outside.
    std::set<ValueId> shared;      // Those that a node reads which others need too.
  };

  std::vector<ValueId> tensors_of(const Node& node, const RowOperation& operation) const {
    std::vector<ValueId> tensors = operation.operands;
    std::erase_if(tensors, [&](ValueId value) { return number_in(graph_, node, value); });
    return tensors;
  }

  std::vector<ValueId> tensors_of(int index) const {
    return tensors_of(graph_.nodes[index], *operations_[index]);
  }

  Group with(Group group, int index) const {
    group.members.insert(index);
    const ValueId output = graph_.nodes[index].outputs[0];
    const auto read = group.reads.extract(output);
    for (const ValueId tensor : tensors_of(index)) {
      ++group.reads[tensor];
      if (read && read.mapped() < readers_[output]) {
        group.shared.insert(tensor);
      }
    }
    return group;
  }

  // Reading bytes again is cheaper than storing their real values, so a DequantizeLinear may join
  // several formulas.
  bool can_join(const Group& group, ValueId value) const {
    const int index = producers_[value];
    return index >= 0 && !group.shared.contains(value) &&
           (group.reads.at(value) == readers_[value] ||
            graph_.nodes[index].op == Op::DequantizeLinear);
  }

  // Later nodes go first, so that a value's readers have joined before it is judged.
  Group grow(int last) const {
    Group group = with({}, last);
    for (int bound = last; std::ssize(group.members) < Formula::max_operations;) {
      int latest = -1;
      for (const auto& [value, count] : group.reads) {
        if (producers_[value] < bound && can_join(group, value)) {
          latest = std::max(latest, producers_[value]);
        }
      }
      if (latest < 0) {
        break;
      }
      if (Group larger = with(group, latest); std::ssize(larger.reads) <= Formula::max_inputs) {
        group = std::move(larger);
      }
      bound = latest;
    }
    return group;
  }

  void fuse(const std::function<bool(const Group&)>& is_wanted) {
    std::vector<bool> is_taken(graph_.nodes.size());
    for (int index = static_cast<int>(graph_.nodes.size()) - 1; index >= 0; --index) {
      const ValueId output = graph_.nodes[index].outputs[0];
      if (is_taken[index] || output == no_value || producers_[output] < 0) {
        continue;
      }
      if (const Group group = grow(index); is_wanted(group)) {
        for (const int member : group.members) {
          is_taken[member] = true;
        }
        graph_.nodes[index] = formula_node(group);
      }
    }
    drop_unused(graph_);
  }

  Node formula_node(const Group& group) const {
    const Node& last = graph_.nodes[*group.members.rbegin()];
    Node node = {.name = last.name, .op = Op::Formula, .inputs = {}, .outputs = last.outputs};
    Fusion fusion;
    std::vector<Formula::Operation> operations;
    std::map<ValueId, FormulaTerm> terms;

    for (const int member : group.members) {
      const Node& part = graph_.nodes[member];
      const auto& [kernel, operands, constants] = *operations_[member];
      Formula::Operation operation = {kernel, constants, {}};
      for (const ValueId value : operands) {
        if (const std::optional<float> number = number_in(graph_, part, value)) {
          operation.operands.push_back({FormulaTerm::Kind::number, 0, *number});
          continue;
        }
        const FormulaTerm input = {FormulaTerm::Kind::input, static_cast<int>(node.inputs.size())};
        if (terms.emplace(value, input).second) {
          node.inputs.push_back(value);
        }
        operation.operands.push_back(terms.at(value));
      }

      if (!continues_scaling(operations, operation) || readers_[operands[0]] > 1) {
        operations.push_back(std::move(operation));
      } else {
        operations.back().constants.beta = constants.beta;
      }
      terms[part.outputs[0]] = {FormulaTerm::Kind::result, static_cast<int>(operations.size()) - 1};

      fusion.label += concatenate(fusion.parts.empty() ? "" : "+", label_of(part));
      fusion.parts.push_back(part);
      node.declined.insert(node.declined.end(), part.declined.begin(), part.declined.end());
    }

    node.options = FormulaAttributes{std::make_shared<const Formula>(std::move(operations)),
                                     graph_.type(last.outputs[0]).dtype};
    node.fusion = std::make_shared<const Fusion>(std::move(fusion));
    return node;
  }

  // Whether `next` adds a number to the last operation's product with one, which is one FMA.
  static bool continues_scaling(const std::vector<Formula::Operation>& operations,
                                const Formula::Operation& next) {
    const kernels::MapKernel affine = kernels::table<kernels::MapKernels>().affine;
    const FormulaTerm last = {FormulaTerm::Kind::result, static_cast<int>(operations.size()) - 1};
    return next.kernel == affine && next.constants.alpha == 1 && next.operands[0] == last &&
           operations.back().kernel == affine && operations.back().constants.beta == 0 &&
           std::signbit(operations.back().constants.beta);
  }

  Graph& graph_;
  std::vector<int> readers_;
  std::vector<int> producers_;  // For each value, its node if that has an operation, or -1.
  std::vector<std::optional<RowOperation>> operations_;  // For each node.
};

}  // namespace

void fuse_formulas_after(Graph& graph, const std::vector<bool>& is_source) {
  FormulaFinder(graph).fuse_after(is_source);
}

void fuse_formulas(Graph& graph) {
  FormulaFinder(graph).fuse_all();
}

}  // namespace stridewise::graph

#include "formats/onnx/reader.h"

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "formats/onnx/limits.h"
#include "formats/onnx/messages.h"
#include "formats/onnx/microsoft.h"
#include "formats/onnx/nodes.h"
#include "formats/onnx/opsets.h"
#include "formats/onnx/tensor_reader.h"
#include "formats/onnx/unsupported.h"
#include "formats/onnx/unsupported_parts.h"
#include "formats/onnx/wire.h"
#include "formats/printable.h"

namespace stridewise::formats {
namespace onnx {
namespace {

using graph::no_value;
using graph::ValueId;

using AttributesByName = std::map<std::string_view, AttributeProto>;

/// A graph while it is read: the main one, or a body.
struct Draft {
  graph::Graph graph{};
  UnsupportedParts unsupported{};
  int nesting = 0;
};

/// What names mean in a graph, or in one call of a function.
struct Scope {
  Draft& draft;
  std::optional<int64_t> opset;
  int depth = 0;
  std::map<std::string_view, ValueId> values{};

  /// Those of the innermost call.
  std::shared_ptr<const AttributesByName> arguments = std::make_shared<AttributesByName>();
};

/// A graph that has been read.
struct ReadGraph {
  graph::Graph graph;
  Features unsupported;

  /// The names that it uses and does not define, which belong to the graphs around it.
  std::map<std::string_view, ValueId> free_names;
};

std::string describe(const OperatorName& name) {
  return printable(is_standard(name.domain) ? concatenate(name.type)
                                            : concatenate(name.domain, ".", name.type));
}

// A later opset may give any operator another meaning.
std::optional<int64_t> known_opset(std::optional<int64_t> opset) {
  if (opset > newest_opset) {
    fail("it uses opset ", *opset, ", and the newest that Stridewise reads is ", newest_opset);
  }
  return opset;
}

/// Like `with_context`, but it returns what is unsupported, so that reading can go on.
std::optional<std::string> attempt(std::string_view kind, std::string_view name,
                                   FunctionRef<void()> body) {
  try {
    body();
  } catch (const Unsupported& unsupported) {
    return unsupported.feature();
  } catch (const Error& error) {
    fail(kind, " '", printable(name), "': ", error.what());
  }
  return std::nullopt;
}

class Reader {
 public:
  Reader(std::string_view file, const ReadOptions& options)
      : model_(file),
        fed_(options.fed),
        tensors_(file, options),
        bytes_allowed_(std::ssize(file) + max_repeated_bytes) {
    for (const std::string_view function : model_.functions) {
      functions_.emplace(FunctionProto(function).name, function);
    }
  }

  OnnxModel read() && {
    if (!model_.graph) {
      fail("the file is damaged or is not an ONNX model: it has no graph");
    }
    Draft draft;
    const GraphProto message(*model_.graph);
    ReadGraph main = read_graph(message, {draft, known_opset(model_.opset)});

    std::string list;
    for (const std::string& feature : main.unsupported) {
      list += concatenate(list.empty() ? "" : ", ", feature);
    }
    if (!list.empty()) {
      throw Error(Unsupported(list));
    }

    ModelDescription description = model_.description;
    description.graph_name = message.name;
    description.graph_text = message.description;
    Source source = std::move(tensors_).finish(main.graph);
    return {std::move(main.graph), std::move(optional_inputs_), model_.metadata,
            std::move(description), std::move(source)};
  }

 private:
  ReadGraph read_graph(const GraphProto& source, Scope scope) {
    Draft& draft = scope.draft;
    add_initializers(source, scope);
    add_inputs(source, scope);

    std::set<std::string_view> defined;
    for (const auto& entry : scope.values) {
      defined.insert(entry.first);
    }
    for (const std::string_view message : source.nodes) {
      const NodeProto node(message);
      if (draft.nesting > 0) {
        defined.insert(node.outputs.begin(), node.outputs.end());
      }
      add(node, scope);
    }
    for (const std::string_view output : source.outputs) {
      add_terminal(draft.graph.outputs, "output", ValueInfoProto(output), scope);
    }

    std::erase_if(scope.values, [&](const auto& entry) { return defined.contains(entry.first); });
    Features unsupported = draft.unsupported.settle(draft.graph);
    return {std::move(draft.graph), std::move(unsupported), std::move(scope.values)};
  }

  ReadGraph read_body(std::string_view message, const Scope& outer) {
    if (outer.draft.nesting == graph::max_nesting) {
      fail("graphs are nested more than ", graph::max_nesting, " deep");
    }
    Draft draft = {.nesting = outer.draft.nesting + 1};
    return read_graph(GraphProto(message), {draft, outer.opset, outer.depth, {}, outer.arguments});
  }

  /// Reads the graphs in a node's attributes. The names that any of them takes from outside become
  /// further inputs of `node`, and of each of them.
  std::map<std::string_view, graph::Graph> read_bodies(const NodeProto& source, Scope& scope,
                                                       graph::Node& node, Features& unsupported) {
    std::map<std::string_view, ReadGraph> bodies;
    std::set<std::string_view> captures;
    for (const std::string_view message : source.attributes) {
      const AttributeProto attribute(message);
      if (!attribute.subgraph()) {
        continue;
      }
      if (!attribute.reference.empty()) {
        unsupported.insert("graphs as arguments of functions");
        continue;
      }

      ReadGraph body = with_context(printable(attribute.name),
                                    [&] { return read_body(*attribute.subgraph(), scope); });
      unsupported.merge(body.unsupported);
      for (const auto& entry : body.free_names) {
        captures.insert(entry.first);
      }
      bodies.emplace(attribute.name, std::move(body));
    }

    std::map<std::string_view, graph::Graph> graphs;
    for (auto& [attribute, body] : bodies) {
      for (const std::string_view name : captures) {
        count_value();
        const auto used = body.free_names.find(name);
        const ValueId inner =
            used != body.free_names.end() ? used->second : body.graph.add_value(printable(name));
        body.graph.inputs.push_back({{printable(name), DType::float32, std::nullopt}, inner});
      }
      graphs.emplace(attribute, std::move(body.graph));
    }
    for (const std::string_view name : captures) {
      node.inputs.push_back(value_named(name, scope));
      if (node.inputs.back() == no_value) {
        unsupported.insert("graphs that read an input which a function's call leaves out");
      }
    }
    node.capture_count = static_cast<int>(captures.size());
    return graphs;
  }

  void count_value() {
    if (++value_count_ > max_list_size) {
      fail("the model has more than ", max_list_size, " values");
    }
  }

  /// A name may be used before it is defined. Compiling finds those that never are.
  ValueId value_named(std::string_view name, Scope& scope) {
    if (name.empty()) {
      return no_value;
    }

    const auto [entry, is_new] = scope.values.try_emplace(name);
    if (is_new) {
      count_value();
      entry->second = scope.draft.graph.add_value(printable(name));
    }
    return entry->second;
  }

  ValueId required_value(std::string_view name, Scope& scope) {
    if (name.empty()) {
      fail("it has no name");
    }
    return value_named(name, scope);
  }

  std::vector<ValueId> values_named(const Views& names, Scope& scope) {
    std::vector<ValueId> values;
    for (const std::string_view name : names) {
      values.push_back(value_named(name, scope));
    }
    return values;
  }

  void add_initializers(const GraphProto& source, Scope& scope) {
    for (const std::string_view name : source.sparse_initializer_names) {
      scope.draft.unsupported.add({"sparse initializers"}, {}, {value_named(name, scope)});
    }
    for (const std::string_view message : source.initializers) {
      const TensorProto tensor(message);
      const auto feature = attempt("initializer", tensor.name(), [&] {
        const ValueId value = required_value(tensor.name(), scope);
        define_constant(scope.draft.graph, value, tensors_.read(tensor));
      });
      if (feature) {
        scope.draft.unsupported.add({*feature}, {}, {value_named(tensor.name(), scope)});
      }
    }
  }

  /// Old files list every initializer as an input too, so those stay constants unless they are fed.
  void add_inputs(const GraphProto& source, Scope& scope) {
    graph::Graph& graph = scope.draft.graph;
    const auto initializers = static_cast<ValueId>(graph.values.size());
    for (const std::string_view message : source.inputs) {
      const ValueInfoProto input(message);
      const auto known = scope.values.find(input.name);
      if (known != scope.values.end() && known->second < initializers) {
        if (scope.draft.nesting == 0 && graph.constant(known->second) != nullptr) {
          add_optional_input(input, known->second, graph);
        }
        continue;
      }
      add_terminal(graph.inputs, "input", input, scope);
      if (!graph.inputs.back().has_type && scope.draft.nesting == 0) {
        fail("input '", printable(input.name), "': the model does not declare its type");
      }
    }
  }

  void add_optional_input(const ValueInfoProto& input, ValueId value, graph::Graph& graph) {
    // Exporters are careless with these declarations, which most runtimes never look at.
    const Tensor& data = *graph.constant(value);
    Port port = {printable(input.name), data.dtype(), std::nullopt};
    try {
      port.shape = input.read().port.shape;
    } catch (const Error&) {
      port.shape = std::nullopt;
    }
    if (!graph::TensorType::of(port).admits(data.shape())) {
      port.shape = std::nullopt;
    }

    if (std::ranges::binary_search(fed_, port.name)) {
      graph.values[value].constant.reset();
      graph.inputs.push_back({std::move(port), value});
    } else {
      optional_inputs_.push_back(std::move(port));
    }
  }

  void add_terminal(std::vector<graph::Terminal>& terminals, std::string_view kind,
                    const ValueInfoProto& info, Scope& scope) {
    graph::Terminal& terminal = terminals.emplace_back();
    const auto feature = attempt(kind, info.name, [&] {
      required_value(info.name, scope);
      terminal = info.read();
    });
    terminal.value = value_named(info.name, scope);
    if (feature) {
      scope.draft.unsupported.add(*feature);
    }
  }

  void add(const NodeProto& node, Scope& scope) {
    if (++node_count_ > max_nodes) {
      fail("the model has more than ", max_nodes, " nodes, with its functions inlined");
    }

    // A file may define a standard operator for the sake of runtimes that lack it.
    const bool is_ours = is_supported(node.callee);
    if (const auto function = functions_.find(node.callee);
        !is_ours && function != functions_.end()) {
      spend(function->second.size());
      add_call(FunctionProto(function->second), node, scope);
    } else {
      add_operator(node, is_ours, scope);
    }
  }

  void add_operator(const NodeProto& source, bool is_ours, Scope& scope) {
    if (is_ours && is_standard(source.callee.domain) && !scope.opset) {
      fail("the model does not say which opset it uses");
    }

    // Many exporters name only the values.
    const std::string_view name =
        source.name.empty() && !source.outputs.empty() ? source.outputs[0] : source.name;
    graph::Node node{.name = printable(name),
                     .inputs = values_named(source.inputs, scope),
                     .outputs = values_named(source.outputs, scope)};

    Features unsupported;
    std::vector<ValueId> inputs;
    const auto feature = attempt(concatenate(printable(source.callee.type), " node"), name, [&] {
      auto bodies = read_bodies(source, scope, node, unsupported);
      inputs = node.inputs;
      if (!is_ours) {
        throw Unsupported("operator ", describe(source.callee));
      }
      if (unsupported.empty()) {
        read_attributes(source, scope, std::move(bodies), node);
        add_node(scope.draft.graph, std::move(node), source.callee,
                 is_standard(source.callee.domain) ? *scope.opset : microsoft_opset);
      }
    });
    if (feature) {
      unsupported.insert(*feature);
    }
    if (!unsupported.empty()) {
      scope.draft.unsupported.add(std::move(unsupported), std::move(inputs),
                                  values_named(source.outputs, scope));
    }
  }

  void read_attributes(const NodeProto& source, const Scope& scope,
                       std::map<std::string_view, graph::Graph> bodies, graph::Node& node) {
    AttributesByName attributes = attributes_of(source, scope);
    for (const std::string_view name : body_names(source.callee.type)) {
      if (!bodies.contains(name)) {
        fail("attribute '", name, "' must be a graph");
      }
      node.bodies.push_back(std::move(bodies.at(name)));
      attributes.erase(name);
    }
    for (const auto& [key, attribute] : attributes) {
      node.attributes.set(printable(key), attribute.read(tensors_));
    }
  }

  /// One that refers to an argument which the call left out is left out too. So is one whose name
  /// starts with two underscores, which ONNX keeps for tools' own notes.
  AttributesByName attributes_of(const NodeProto& node, const Scope& scope) {
    AttributesByName attributes;
    for (const std::string_view message : node.attributes) {
      const AttributeProto attribute(message);
      if (attributes.contains(attribute.name)) {
        fail("attribute '", printable(attribute.name), "' is given twice");
      }
      if (attribute.name.starts_with("__")) {
        continue;
      }
      if (attribute.reference.empty()) {
        attributes.emplace(attribute.name, attribute);
      } else if (scope.arguments->contains(attribute.reference)) {
        const AttributeProto& argument = scope.arguments->at(attribute.reference);
        spend(argument.encoded.size());
        attributes.emplace(attribute.name, argument);
      }
    }
    return attributes;
  }

  AttributesByName arguments_of(const FunctionProto& function, const NodeProto& call,
                                Scope& caller) {
    AttributesByName arguments = attributes_of(call, caller);
    std::set<std::string_view> declared(function.attributes.begin(), function.attributes.end());
    for (const std::string_view message : function.default_attributes) {
      const AttributeProto attribute(message);
      arguments.emplace(attribute.name, attribute);
      declared.insert(attribute.name);
    }

    for (const auto& [name, attribute] : arguments) {
      if (!declared.contains(name)) {
        fail("function ", describe(function.name), " has no attribute '", printable(name), "'");
      }
    }
    return arguments;
  }

  void add_call(const FunctionProto& function, const NodeProto& call, Scope& caller) {
    if (caller.depth == max_call_depth) {
      fail("function ", describe(function.name), " is recursive or is nested more than ",
           max_call_depth, " calls deep");
    }
    if (call.inputs.size() > function.inputs.size() ||
        call.outputs.size() > function.outputs.size()) {
      fail("function ", describe(function.name), " is called with too many inputs or outputs");
    }

    Scope scope{
        .draft = caller.draft,
        .opset = function.opset ? known_opset(function.opset) : model_.opset,
        .depth = caller.depth + 1,
        .arguments = std::make_shared<AttributesByName>(arguments_of(function, call, caller))};

    std::vector<ValueId> inputs = values_named(call.inputs, caller);
    inputs.resize(function.inputs.size(), no_value);
    for (size_t index = 0; index < inputs.size(); ++index) {
      scope.values.emplace(function.inputs[index], inputs[index]);
    }
    for (size_t index = 0; index < call.outputs.size(); ++index) {
      bind_output(function.outputs[index], value_named(call.outputs[index], caller), scope);
    }

    for (const std::string_view node : function.nodes) {
      add(NodeProto(node), scope);
    }
  }

  /// The body writes the caller's value directly, unless the name is an input or another output.
  void bind_output(std::string_view name, ValueId result, Scope& scope) {
    if (result != no_value && !scope.values.emplace(name, result).second) {
      scope.draft.graph.nodes.push_back(
          {printable(name), graph::Op::Identity, {scope.values.at(name)}, {result}});
    }
  }

  /// Accounts for bytes of the file that inlining reads, perhaps not for the first time.
  void spend(size_t bytes) {
    bytes_allowed_ -= static_cast<int64_t>(bytes);
    if (bytes_allowed_ < 0) {
      fail("inlining its functions adds more than ", max_repeated_bytes, " bytes to the model");
    }
  }

  const ModelProto model_;
  std::span<const std::string> fed_;
  std::vector<Port> optional_inputs_;
  TensorReader tensors_;
  std::map<OperatorName, std::string_view> functions_;
  int64_t bytes_allowed_;
  int64_t node_count_ = 0;
  int64_t value_count_ = 0;
};

}  // namespace
}  // namespace onnx

OnnxModel read_onnx(std::span<const std::byte> bytes, const ReadOptions& options) {
  return onnx::Reader(onnx::as_message(bytes), options).read();
}

}  // namespace stridewise::formats

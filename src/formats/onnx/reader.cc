#include "formats/onnx/reader.h"

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "formats/onnx/external_data.h"
#include "formats/onnx/limits.h"
#include "formats/onnx/messages.h"
#include "formats/onnx/nodes.h"
#include "formats/onnx/opsets.h"
#include "formats/onnx/unsupported.h"
#include "formats/onnx/wire.h"

namespace stridewise::formats {
namespace onnx {
namespace {

using graph::no_value;
using graph::ValueId;

using AttributesByName = std::map<std::string_view, AttributeProto>;

/// What names mean in the main graph, or in one call of a function.
struct Scope {
  std::optional<int64_t> opset;
  int depth = 0;
  std::map<std::string_view, ValueId> values{};
  AttributesByName arguments{};
};

std::string describe(const OperatorName& name) {
  return printable(is_standard(name.domain) ? concatenate(name.type)
                                            : concatenate(name.domain, ".", name.type));
}

class Reader {
 public:
  Reader(std::string_view file, const std::optional<std::filesystem::path>& folder)
      : model_(file), tensors_(folder), bytes_allowed_(std::ssize(file) + max_repeated_bytes) {
    for (const std::string_view function : model_.functions) {
      functions_.emplace(FunctionProto(function).name, function);
    }
  }

  graph::Graph read() && {
    if (!model_.graph) {
      fail("the file is damaged or is not an ONNX model: it has no graph");
    }
    const GraphProto source(*model_.graph);
    Scope scope{.opset = model_.opset};

    add_initializers(source, scope);
    add_inputs(source, scope);
    for (const std::string_view node : source.nodes) {
      add(NodeProto(node), scope);
    }
    for (const std::string_view output : source.outputs) {
      add_terminal(graph_.outputs, "output", ValueInfoProto(output), scope);
    }

    refuse_unsupported();
    drop_needless_casts(graph_);
    return std::move(graph_);
  }

 private:
  /// Like `with_context`, but it notes what is unsupported and goes on.
  void attempt(std::string_view kind, std::string_view name, FunctionRef<void()> body) {
    try {
      body();
    } catch (const Unsupported& unsupported) {
      unsupported_.insert(unsupported.feature());
    } catch (const Error& error) {
      fail(kind, " '", printable(name), "': ", error.what());
    }
  }

  void refuse_unsupported() const {
    std::string list;
    for (const std::string& feature : unsupported_) {
      list += concatenate(list.empty() ? "" : ", ", feature);
    }
    if (!list.empty()) {
      throw Error(Unsupported(list));
    }
  }

  /// A name may be used before it is defined. Compiling finds those that never are.
  ValueId value_named(std::string_view name, Scope& scope) {
    if (name.empty()) {
      return no_value;
    }

    const auto [entry, is_new] = scope.values.try_emplace(name);
    if (is_new) {
      if (std::ssize(graph_.values) >= max_list_size) {
        fail("the model has more than ", max_list_size, " values");
      }
      entry->second = graph_.add_value(printable(name));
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
    if (source.has_sparse_initializers) {
      unsupported_.insert("sparse initializers");
    }
    for (const std::string_view message : source.initializers) {
      const TensorProto tensor(message);
      attempt("initializer", tensor.name(), [&] {
        const ValueId value = required_value(tensor.name(), scope);
        define_constant(graph_, value, tensors_.read(tensor));
      });
    }
  }

  /// Old files list every initializer as an input too. Those stay constants.
  void add_inputs(const GraphProto& source, Scope& scope) {
    for (const std::string_view message : source.inputs) {
      const ValueInfoProto input(message);
      const auto known = scope.values.find(input.name);
      if (known == scope.values.end() || !graph_.values[known->second].constant) {
        add_terminal(graph_.inputs, "input", input, scope);
      }
    }
  }

  void add_terminal(std::vector<graph::Terminal>& terminals, std::string_view kind,
                    const ValueInfoProto& info, Scope& scope) {
    attempt(kind, info.name, [&] {
      terminals.push_back({.port = info.read(), .value = required_value(info.name, scope)});
    });
  }

  void add(const NodeProto& node, Scope& scope) {
    if (++node_count_ > max_nodes) {
      fail("the model has more than ", max_nodes, " nodes, with its functions inlined");
    }

    // A file may define a standard operator for the sake of runtimes that lack it.
    if (is_standard(node.callee.domain) && is_supported(node.callee.type)) {
      add_operator(node, scope);
    } else if (const auto function = functions_.find(node.callee); function != functions_.end()) {
      spend(function->second.size());
      add_call(FunctionProto(function->second), node, scope);
    } else {
      unsupported_.insert("operator " + describe(node.callee));
    }
  }

  void add_operator(const NodeProto& source, Scope& scope) {
    if (!scope.opset) {
      fail("the model does not say which opset it uses");
    }

    // Many exporters name only the values.
    const std::string_view name =
        source.name.empty() && !source.outputs.empty() ? source.outputs[0] : source.name;

    attempt(concatenate(source.callee.type, " node"), name, [&] {
      graph::Node node{.name = printable(name),
                       .type = std::string(source.callee.type),
                       .inputs = values_named(source.inputs, scope),
                       .outputs = values_named(source.outputs, scope),
                       .attributes = {}};
      for (const auto& [key, attribute] : attributes_of(source, scope)) {
        node.attributes.set(printable(key), attribute.read(tensors_));
      }
      add_node(graph_, std::move(node), *scope.opset);
    });
  }

  /// One that refers to an argument which the call left out is left out too.
  AttributesByName attributes_of(const NodeProto& node, const Scope& scope) {
    AttributesByName attributes;
    for (const std::string_view message : node.attributes) {
      const AttributeProto attribute(message);
      if (attribute.reference.empty()) {
        attributes.emplace(attribute.name, attribute);
      } else if (scope.arguments.contains(attribute.reference)) {
        const AttributeProto& argument = scope.arguments.at(attribute.reference);
        spend(argument.encoded.size());
        attributes.emplace(attribute.name, argument);
      }
    }
    return attributes;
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

    Scope scope{.opset = function.opset ? function.opset : model_.opset,
                .depth = caller.depth + 1,
                .arguments = attributes_of(call, caller)};
    for (const std::string_view message : function.default_attributes) {
      const AttributeProto attribute(message);
      scope.arguments.emplace(attribute.name, attribute);
    }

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
      graph_.nodes.push_back({printable(name), "Identity", {scope.values.at(name)}, {result}, {}});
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
  TensorReader tensors_;
  std::map<OperatorName, std::string_view> functions_;
  int64_t bytes_allowed_;
  int64_t node_count_ = 0;
  std::set<std::string> unsupported_;
  graph::Graph graph_;
};

}  // namespace
}  // namespace onnx

graph::Graph read_onnx(std::span<const std::byte> bytes,
                       const std::optional<std::filesystem::path>& folder) {
  return onnx::Reader(onnx::as_message(bytes), folder).read();
}

}  // namespace stridewise::formats

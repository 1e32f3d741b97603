// aclgrphDumpGraph: one file for people, and one in ONNX's text format for graph viewers.

#include <sys/stat.h>

#include <algorithm>

#include "ascend/engine/services.h"
#include "ascend/ge/boundary.h"
#include "ascend/ge/network.h"
#include "ascend/ge/values.h"
#include "ascend/rules/element_types.h"
#include "core/fail.h"
#include "ge/ge_ir_build.h"
#include "stridewise/view.h"

namespace stridewise::graph_mode {
namespace {

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    result += letter == '"' || letter == '\\' || letter == '\n' ? "\\" : "";
    result += letter == '\n' ? 'n' : letter;
  }
  return result + '"';
}

std::string shown(const ge::Tensor& tensor) {
  // Enough for the paddings of any rank.
  constexpr size_t most_bytes = size_t{2} * max_rank * sizeof(int64_t);

  const ge::TensorDesc desc = tensor.GetTensorDesc();
  const std::optional<DType> dtype = ascend::element_type(desc.GetDataType());
  if (!dtype || tensor.GetSize() > most_bytes) {
    return text_of(desc);
  }

  try {
    check_bytes(tensor);
    const View view = View::from_pointer(tensor.GetData(), *dtype, desc.GetShape().GetDims());
    return concatenate(text_of(desc), " ", view);
  } catch (const Error& error) {
    return concatenate(text_of(desc), " (", error.what(), ")");
  }
}

std::string shown(ge::DataType type) {
  return name_of(type);
}

std::string shown(const ge::AscendString& text) {
  return in_quotes(text.GetString());
}

std::string shown(bool flag) {
  return flag ? "true" : "false";
}

template <Element Number>
std::string shown(Number number) {
  return to_string(Scalar(number));
}

template <class Entry>
std::string shown(const std::vector<Entry>& list) {
  std::string text;
  for (const Entry& entry : list) {
    text += (text.empty() ? "" : ", ") + shown(entry);
  }
  return "[" + text + "]";
}

std::string shown_attribute(const Attribute& attribute) {
  return std::visit([](const auto& value) { return shown(value); }, attribute);
}

std::string value_name(const Node& node, const std::string& output) {
  return node.name + ":" + output;
}

// Empty if the input is not connected.
std::string source_name(const Node& node, const std::string& input) {
  const auto edge = node.wiring.sources.find(input);
  return edge == node.wiring.sources.end() ? "" : value_name(*edge->second.node, edge->second.name);
}

// Only what the client has set, since the rest is worked out at compilation.
std::string declaration(const ge::TensorDesc& desc) {
  const bool has_shape = !desc.GetShape().GetDims().empty();
  const bool has_format = desc.GetFormat() != ge::FORMAT_ND;
  return concatenate(has_shape ? "  " + text_of(desc) : "", has_format ? "  " : "",
                     has_format ? ge::GetFormatName(desc.GetFormat()) : "");
}

std::string listing_of(const Node& node) {
  std::string text = concatenate("\n", node.name, " = ", node.type, "\n");
  for (const auto& [name, desc] : node.inputs.list) {
    if (const std::string source = source_name(node, name); !source.empty()) {
      text += concatenate("  input ", name, " = ", source, declaration(desc), "\n");
    }
  }
  for (const Node* source : node.wiring.controls) {
    text += concatenate("  after ", source->name, "\n");
  }
  for (const auto& [name, value] : node.attributes) {
    text += concatenate("  attribute ", name, " = ", shown_attribute(value), "\n");
  }
  for (const auto& [name, desc] : node.outputs.list) {
    text += concatenate("  output ", name, declaration(desc), "\n");
  }
  return text;
}

std::string listing_of(const Network& network, GraphState& graph) {
  std::string text = concatenate("graph ", graph.name, "\n");
  for (const Node* input : network.inputs) {
    text += concatenate("  input ", input->name, "\n");
  }
  for (const Outlet& output : network.outputs) {
    text += concatenate("  output ", value_name(*output.node, output.name), "\n");
  }
  for (const Node& node : network.nodes) {
    text += listing_of(node);
  }

  const std::lock_guard lock(graph.plan_mutex);
  return graph.plan.empty() ? text : concatenate(text, "\n", graph.plan);
}

std::string onnx_text_of(const Network& network, const std::string& graph_name) {
  std::string text =
      concatenate("producer_name: \"Stridewise\"\ngraph {\n  name: ", in_quotes(graph_name), "\n");
  for (const Node& node : network.nodes) {
    text += concatenate("  node {\n    name: ", in_quotes(node.name), "\n    domain: \"ge\"\n",
                        "    op_type: ", in_quotes(node.type), "\n");
    for (const Ports::Port& input : node.inputs.list) {
      text += concatenate("    input: ", in_quotes(source_name(node, input.name)), "\n");
    }
    for (const Ports::Port& output : node.outputs.list) {
      text += concatenate("    output: ", in_quotes(value_name(node, output.name)), "\n");
    }
    for (const auto& [name, value] : node.attributes) {
      text += concatenate("    attribute { name: ", in_quotes(name),
                          " type: STRING s: ", in_quotes(shown_attribute(value)), " }\n");
    }
    text += "  }\n";
  }
  for (const Outlet& output : network.outputs) {
    text +=
        concatenate("  output { name: ", in_quotes(value_name(*output.node, output.name)), " }\n");
  }
  return text + "}\n";
}

// With its last slash, or empty for the working folder.
std::string checked_folder(const char* path, size_t length) {
  const std::string_view text = Text(path).characters;
  if (text.empty() || text.size() != length) {
    fail("the path must not be empty, and must have the length given, ", length, "; got '", text,
         "'");
  }

  std::string folder(text.substr(0, text.rfind('/') + 1));
  if (struct stat status{}; !folder.empty() && stat(folder.c_str(), &status) != 0) {
    fail("there is no folder ", folder);
  }
  return folder;
}

}  // namespace
}  // namespace stridewise::graph_mode

ge::graphStatus ge::aclgrphDumpGraph(const Graph& graph, const char* path, size_t length) {
  using namespace stridewise::graph_mode;

  std::string folder;
  if (guard("aclgrphDumpGraph", [&] { folder = checked_folder(path, length); }) != GRAPH_SUCCESS) {
    return GRAPH_PARAM_INVALID;
  }

  return guard("aclgrphDumpGraph", [&] {
    GraphState& state = *Access::state(graph);
    const Network network = state.network();
    std::string name = folder.size() < length ? path + folder.size() : state.name;
    std::replace(name.begin(), name.end(), '/', '_');
    stridewise::ascend::write_whole(folder + "ge_proto_" + name + ".txt",
                                    listing_of(network, state));
    stridewise::ascend::write_whole(folder + "ge_onnx_" + name + ".pbtxt",
                                    onnx_text_of(network, state.name));
  });
}

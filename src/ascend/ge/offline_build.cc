// aclgrphBuildModel and the calls around it.

#include <sstream>

#include "ascend/engine/services.h"
#include "ascend/ge/boundary.h"
#include "ascend/ge/executable.h"
#include "ascend/ge/offline_format.h"
#include "ascend/ge/values.h"
#include "core/fail.h"
#include "ge/ge_ir_build.h"

namespace stridewise::graph_mode {
namespace {

// What aclgrphBuildInitialize chose.
struct Compiler {
  std::mutex mutex;
  std::optional<Settings> settings;
};

Compiler& compiler() {
  static auto* const instance = new Compiler;
  return *instance;
}

Settings build_settings(const Options& options) {
  const std::lock_guard lock(compiler().mutex);
  const std::optional<Settings>& initial = compiler().settings;
  if (!initial) {
    fail("it came before aclgrphBuildInitialize");
  }
  return initial->with(options);
}

// From "image:1,3,224,224;mask:1,224". A name may have colons of its own.
ByName<ge::Shape> parse_input_shapes(const std::string& option) {
  ByName<ge::Shape> shapes;
  std::istringstream entries(option);
  for (std::string entry; std::getline(entries >> std::ws, entry, ';');) {
    const size_t colon = entry.rfind(':');
    std::istringstream list(entry.substr(colon + 1));
    std::vector<int64_t> sizes;
    bool is_sound = colon != std::string::npos;
    for (std::string size; is_sound && std::getline(list, size, ',');) {
      std::istringstream number(size);
      is_sound = number >> sizes.emplace_back() && (number >> std::ws).eof();
    }
    if (!is_sound) {
      fail("input_shape must be as in \"x:1,3,224,224;y:1,10\", got '", option, "'");
    }
    shapes[entry.substr(0, colon)] = ge::Shape(sizes);
  }
  return shapes;
}

std::vector<ge::TensorDesc> input_descs(const Network& network, const Options& options) {
  const auto option = options.find(ge::ir_option::INPUT_SHAPE);
  auto shapes = parse_input_shapes(option != options.end() ? option->second.GetString() : "");

  std::vector<ge::TensorDesc> descs;
  for (const Node* data : network.inputs) {
    ge::TensorDesc& desc = descs.emplace_back(declared_desc(*data));
    if (const auto given = shapes.extract(data->name)) {
      desc.SetShape(given.mapped());
    }
    if (!is_static(desc)) {
      fail(data->description(), " is ", text_of(desc),
           ", but an offline model needs all its sizes. The option input_shape can give them");
    }
  }
  if (!shapes.empty()) {
    fail("input_shape names '", shapes.begin()->first, "', which is no Data node of the graph");
  }
  return descs;
}

std::string build(const ge::Graph& graph, const Options& options) {
  const GraphState& state = *Access::state(graph);
  OfflineModel model = {state.running_network(), build_settings(options), {}};
  for (const Node& node : model.network.nodes) {
    if (node.is_variable() || node.has_effects()) {
      fail(node.description(), " needs a session, and cannot be part of an offline model");
    }
  }
  model.inputs = input_descs(model.network, options);
  std::string bytes = encode_model(model);

  // So that what cannot be loaded is refused now.
  Executable(std::move(model.network), model.settings).fixed_outputs(model.inputs);
  return bytes;
}

}  // namespace
}  // namespace stridewise::graph_mode

namespace ge {

using namespace stridewise::graph_mode;

graphStatus aclgrphBuildInitialize(const Options& options) {
  return guard("aclgrphBuildInitialize", [&] {
    const std::lock_guard lock(compiler().mutex);
    compiler().settings = Settings::initial(options);
  });
}

void aclgrphBuildFinalize() {
  const std::lock_guard lock(compiler().mutex);
  compiler().settings.reset();
}

graphStatus aclgrphBuildModel(const Graph& graph, const Options& options, ModelBufferData& model) {
  return guard("aclgrphBuildModel", [&] {
    const auto bytes = std::make_shared<std::string>(build(graph, options));
    model.data = std::shared_ptr<uint8_t>(bytes, reinterpret_cast<uint8_t*>(bytes->data()));
    model.length = bytes->size();
  });
}

graphStatus aclgrphSaveModel(const char* path, const ModelBufferData& model) {
  return guard("aclgrphSaveModel", [&] {
    if (path == nullptr || *path == '\0' || !model.data || model.length == 0) {
      stridewise::fail("neither the path nor the model may be empty");
    }
    stridewise::ascend::write_whole(
        std::string(path) + ".om", {reinterpret_cast<const char*>(model.data.get()), model.length});
  });
}

}  // namespace ge

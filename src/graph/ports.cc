#include "graph/ports.h"

#include <algorithm>

#include "core/device.h"
#include "core/fail.h"
#include "graph/plan.h"
#include "ops/output.h"

namespace stridewise {

std::string to_string(const Port& port) {
  const std::string text = concatenate(port.name, ": ", port.dtype);
  if (!port.shape) {
    return text + "[...]";
  }

  std::string sizes;
  for (const Dimension& dimension : *port.shape) {
    const std::string unknown = dimension.name.empty() ? "?" : dimension.name;
    sizes += sizes.empty() ? "" : ", ";
    sizes += dimension.size ? std::to_string(*dimension.size) : unknown;
  }
  return concatenate(text, "[", sizes, "]");
}

}  // namespace stridewise

namespace stridewise::graph {
namespace {

std::string list_of(std::span<const Port> ports) {
  std::string list;
  for (const Port& port : ports) {
    list += concatenate(list.empty() ? "" : "; ", port);
  }
  return list.empty() ? "none" : list;
}

const Port& find_input(std::span<const Port> ports, std::string_view name) {
  const auto port = std::find_if(ports.begin(), ports.end(),
                                 [&](const Port& candidate) { return candidate.name == name; });
  if (port == ports.end()) {
    fail("the model has no input called '", name, "'; it expects ", list_of(ports));
  }
  return *port;
}

bool admits(const Port& port, const Dims& shape) {
  return !port.shape || std::equal(port.shape->begin(), port.shape->end(), shape.begin(),
                                   shape.end(), [](const Dimension& declared, int64_t size) {
                                     return declared.size.value_or(size) == size;
                                   });
}

}  // namespace

void order_inputs(std::span<const Port> ports, const Model::Inputs& given,
                  std::vector<View>& ordered) {
  // A misspelt name explains more than the missing input that follows from it.
  for (const auto& [name, view] : given) {
    find_input(ports, name);
  }

  ordered.clear();
  for (const Port& port : ports) {
    const auto entry = given.find(port.name);
    if (entry == given.end()) {
      fail("input '", port.name, "' is missing; the model expects ", list_of(ports));
    }

    const View& view = entry->second;
    if (!view.device().is_cpu()) {
      refuse_device(view.device(), concatenate("input '", port.name, "'"));
    }
    if (view.dtype() != port.dtype) {
      fail("input '", port.name, "' has type ", view.dtype(), ", but the model expects ", port);
    }
    if (!admits(port, view.shape())) {
      fail("input '", port.name, "' has shape ", view.shape(), ", but the model expects ", port);
    }
    ordered.push_back(view);
  }
}

std::optional<Dims> static_shape(const Port& port) {
  if (!port.shape) {
    return std::nullopt;
  }

  Dims shape;
  for (const Dimension& dimension : *port.shape) {
    if (!dimension.size) {
      return std::nullopt;
    }
    shape.push_back(*dimension.size);
  }
  return shape;
}

Model::Inputs stand_in_inputs(std::span<const Port> ports,
                              const std::map<std::string, Dims>& shapes) {
  for (const auto& [name, shape] : shapes) {
    find_input(ports, name);
  }

  Model::Inputs inputs;
  for (const Port& port : ports) {
    with_context(concatenate("input '", port.name, "'"), [&] {
      const std::optional<Dims> shape =
          shapes.contains(port.name) ? shapes.at(port.name) : static_shape(port);
      if (!shape) {
        fail("a shape must be given, since the model expects ", port);
      }
      inputs.emplace(port.name, stand_in(TensorSpec::dense(port.dtype, *shape)));
    });
  }
  return inputs;
}

void check_outputs(std::span<const Port> ports, std::span<const OutputInfo> expected,
                   std::span<const MutableView> outputs, const Model::Inputs& inputs) {
  if (outputs.size() != ports.size()) {
    fail("got ", outputs.size(), " outputs, but the model has ", ports.size(), ": ",
         list_of(ports));
  }

  for (size_t position = 0; position < outputs.size(); ++position) {
    try {
      require_cpu(outputs[position], "out");
      check_output(outputs[position], expected[position].shape, expected[position].dtype);
      for (const auto& [name, input] : inputs) {
        check_apart(outputs[position], input, name);
      }
      for (size_t earlier = 0; earlier < position; ++earlier) {
        check_apart(outputs[position], outputs[earlier], ports[earlier].name);
      }
    } catch (const Error& error) {
      fail("output '", ports[position].name, "': ", error.what());
    }
  }
}

}  // namespace stridewise::graph

#include "graph/run/ports.h"

#include <algorithm>
#include <set>

#include "core/device.h"
#include "core/fail.h"
#include "core/overlap.h"
#include "ops/output.h"
#include "ops/stand_in.h"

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

template <class ByName>
void check_names(std::span<const Port> ports, const ByName& given) {
  std::set<std::string_view> names;
  for (const Port& port : ports) {
    names.insert(port.name);
  }
  for (const auto& [name, value] : given) {
    if (!names.contains(name)) {
      fail("the model has no input called '", name, "'; it expects ", list_of(ports));
    }
  }
}

// An output that overlaps an input or an earlier output, if there is one.
std::optional<size_t> find_overlapping(std::span<const MutableView> outputs,
                                       const Model::Inputs& inputs) {
  std::vector<const View*> views;
  for (const auto& [name, input] : inputs) {
    views.push_back(&input);
  }
  for (const View& output : outputs) {
    views.push_back(&output);
  }
  const auto pair = find_overlap(views, inputs.size());
  return pair ? std::optional(pair->second - inputs.size()) : std::nullopt;
}

}  // namespace

void order_inputs(std::span<const Port> ports, const Model::Inputs& given,
                  std::vector<View>& ordered) {
  // A misspelt name explains more than the missing input that follows from it.
  const auto is_given = [&](const Port& port) { return given.contains(port.name); };
  if (given.size() != ports.size() || !std::ranges::all_of(ports, is_given)) {
    check_names(ports, given);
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
    if (!TensorType::of(port).admits(view.shape())) {
      fail("input '", port.name, "' has shape ", view.shape(), ", but the model expects ", port);
    }
    ordered.push_back(view);
  }
}

size_t find_output(std::span<const Port> ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found == ports.end()) {
    fail("the model has no output called '", name, "'; it gives ", list_of(ports));
  }
  return found - ports.begin();
}

std::optional<Dims> static_shape(const Port& port) {
  const PartialShape shape = TensorType::of(port).shape;
  return is_complete(shape) ? shape : std::nullopt;
}

Model::Inputs stand_in_inputs(std::span<const Port> ports,
                              const std::map<std::string, Dims>& shapes) {
  check_names(ports, shapes);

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

void check_outputs(std::span<const Port> ports, std::span<const PlannedOutput> expected,
                   std::span<const MutableView> outputs, const Model::Inputs& inputs) {
  if (outputs.size() != ports.size()) {
    fail("got ", outputs.size(), " outputs, but the run gives ", ports.size(), ": ",
         list_of(ports));
  }

  const auto about_output = [&](size_t position, const auto& check) {
    try {
      check();
    } catch (const Error& error) {
      fail("output '", ports[position].name, "': ", error.what());
    }
  };
  const auto check_apart_from_earlier = [&](size_t position) {
    for (const auto& [name, input] : inputs) {
      check_apart(outputs[position], input, name);
    }
    for (size_t earlier = 0; earlier < position; ++earlier) {
      check_apart(outputs[position], outputs[earlier], ports[earlier].name);
    }
  };

  // A few tensors are tried in pairs, which allocates nothing.
  constexpr size_t few = 64;
  const bool are_few = inputs.size() + outputs.size() <= few;
  for (size_t position = 0; position < outputs.size(); ++position) {
    about_output(position, [&] {
      require_cpu(outputs[position], "out");
      check_output(outputs[position], expected[position].spec.shape, expected[position].spec.dtype);
      if (are_few) {
        check_apart_from_earlier(position);
      }
    });
  }
  if (const std::optional<size_t> position =
          are_few ? std::nullopt : find_overlapping(outputs, inputs)) {
    about_output(*position, [&] { check_apart_from_earlier(*position); });
  }
}

}  // namespace stridewise::graph

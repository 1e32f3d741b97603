// Checks what a caller passes against what the model declares.

#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "graph/plan/plan.h"
#include "stridewise/model.h"

namespace stridewise::graph {

/// Checks `given`, and puts it in `ordered` in the order of `ports`.
void order_inputs(std::span<const Port> ports, const Model::Inputs& given,
                  std::vector<View>& ordered);

/// The position of the output that has this name. Throws if none has.
size_t find_output(std::span<const Port> ports, std::string_view name);

/// The port's shape, unless it has a dynamic size.
std::optional<Dims> static_shape(const Port& port);

/// Row-major stand-ins for the inputs, with these shapes or else their static ones.
Model::Inputs stand_in_inputs(std::span<const Port> ports,
                              const std::map<std::string, Dims>& shapes);

/// Throws unless `outputs` are as `expected`, and overlap no input and not each other.
void check_outputs(std::span<const Port> ports, std::span<const PlannedOutput> expected,
                   std::span<const MutableView> outputs, const Model::Inputs& inputs);

}  // namespace stridewise::graph

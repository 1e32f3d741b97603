#include "graph/operators/pad.h"

#include "core/fail.h"
#include "graph/operators/options.h"
#include "graph/operators/row.h"
#include "ops/pad/geometry.h"
#include "ops/pad/pad.h"
#include "ops/shape/rules.h"

namespace stridewise::graph {
namespace {

PadAttributes read_pad_mode(AttributeReader& attributes) {
  return {parse_pad_mode(attributes.get<std::string>("mode", "constant"))};
}

void plan_pad(NodePlanner& planner, PadAttributes given) {
  constexpr PadInputs inputs;
  const PadMode mode = given.mode;
  const TensorSpec x = planner.input(0);
  const Pads pads = read_pads(planner, inputs);
  if (mode == PadMode::constant) {
    check_pad_value(planner, inputs);
  }
  if (pads == Pads::repeated(x.rank(), 0)) {
    return planner.pass_through();
  }

  const bool has_value = mode == PadMode::constant && planner.has_input(inputs.value);
  planner.add_output(0, padded_shape(x.shape, pads, mode));
  planner.set_step({[=](const Operands& operands) {
    const Scalar value =
        has_value ? pad_value(operands.inputs[1], x.dtype) : Scalar::from_code(x.dtype, 0);
    pad_unchecked(operands.outputs[0], operands.inputs[0], pads, {mode, value});
  }});
}

struct CentringAttributes {
  std::optional<Integers> axes;
};

CentringAttributes read_centring(AttributeReader& attributes) {
  return {attributes.find<Integers>("axes")};
}

void plan_centring(NodePlanner& planner, const CentringAttributes& given) {
  const TensorSpec x = planner.input(0);
  const Pads pads = centring_pads(x.shape, given.axes ? Dims(*given.axes) : all_axes(x.rank()),
                                  planner.integers(1));
  planner.add_output(0, padded_shape(x.shape, pads, PadMode::constant));
  planner.set_step({[=](const Operands& operands) {
    pad_unchecked(operands.outputs[0], operands.inputs[0], pads,
                  {PadMode::constant, Scalar::from_code(x.dtype, 0)});
  }});
}

constexpr Operator pad_rows[] = {
    {Op::CenterCropPad,
     "CenterCropPad",
     {"x", shaping("shape")},
     planned<plan_centring, read_centring>(),
     keeping_sizes<0>},
    {Op::Pad,
     "Pad",
     {"x", shaping("pads"), optional("constant_value"), shaping("axes").optional()},
     planned<plan_pad, read_pad_mode>(),
     keeping_sizes<0>,
     type_of_first,
     writes_any_layout},
};

}  // namespace

Pads paired_pads(const Integers& list, int64_t axis_count) {
  if (std::ssize(list) != 2 * axis_count) {
    fail("pads must have ", 2 * axis_count, " entries, two for each of ", axis_count, " axes; got ",
         list.size());
  }

  Pads pads;
  for (int64_t axis = 0; axis < axis_count; ++axis) {
    pads.push_back({list[axis], list[axis_count + axis]});
  }
  return pads;
}

Pads read_pads(const NodePlanner& planner, const PadInputs& inputs) {
  const int rank = planner.input(0).rank();
  const Integers list = planner.integers(inputs.pads);
  if (!planner.has_input(inputs.axes)) {
    return paired_pads(list, rank);
  }

  const Dims axes = distinct_axes(planner.integers(inputs.axes), rank);
  const Pads listed = paired_pads(list, axes.size());
  Pads pads = Pads::repeated(rank, 0);
  for (int entry = 0; entry < listed.size(); ++entry) {
    pads[axes[entry]] = listed[entry];
  }
  return pads;
}

AutoPad read_auto_pad(AttributeReader& attributes) {
  const auto rule = attributes.get<std::string>("auto_pad", "NOTSET");
  return rule == "NOTSET" || rule.empty() ? AutoPad::none : parse_auto_pad(rule);
}

void check_pad_value(const NodePlanner& planner, const PadInputs& inputs) {
  if (!planner.has_input(inputs.value)) {
    return;
  }

  const TensorSpec& value = planner.input(inputs.value);
  if (value.dtype != planner.input(0).dtype || element_count(value.shape) > 1) {
    fail("constant_value must be one element of type ", planner.input(0).dtype, ", got shape ",
         value.shape, " of ", value.dtype);
  }
}

Scalar pad_value(const View& value, DType dtype) {
  return value.size() == 0 ? Scalar::from_code(dtype, 0)
                           : value.at(Dims::repeated(value.rank(), 0));
}

std::span<const Operator> pad_operators() {
  return pad_rows;
}

}  // namespace stridewise::graph

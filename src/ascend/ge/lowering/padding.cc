// PadV2 and its relatives.

#include "ascend/rules/padding.h"

#include "ascend/ge/lowering/operation.h"
#include "ascend/ge/values.h"
#include "core/names.h"
#include "core/shape.h"

namespace stridewise::graph_mode {
namespace {

enum class Given : uint8_t { as_input, as_attribute };

Operand padded_input(const Operation& operation) {
  return operation.input("x").expect_rank(1, max_rank);
}

// A (before, after) row for each axis of x.
ValueId paddings_of(Operation& operation, const Operand& x, Given given) {
  if (given == Given::as_input) {
    return operation.indices("paddings").expect_shape({x.rank(), 2}).id;
  }

  Integers flat;
  for (const Integers& row : operation.table("paddings")) {
    if (row.size() != 2) {
      fail("each row of paddings must be (before, after), got ", text_of(row));
    }
    flat.insert(flat.end(), row.begin(), row.end());
  }
  if (std::ssize(flat) / 2 != x.rank()) {
    fail("paddings must have a row for each axis of shape ", x.shape, ", got ", flat.size() / 2);
  }
  return operation.builder.constant(View(flat, {x.rank(), 2}));
}

Pads values_of(Operation& operation, ValueId paddings) {
  const Integers flat = operation.builder.integers(paddings);
  Pads pads;
  for (size_t index = 0; index < flat.size(); index += 2) {
    pads.push_back({flat[index], flat[index + 1]});
  }
  return pads;
}

void check_no_crops(const Pads& pads, std::string_view circumstance) {
  for (int axis = 0; axis < pads.size(); ++axis) {
    if (pads[axis].before < 0 || pads[axis].after < 0) {
      fail("paddings must not be negative ", circumstance, ", got (", pads[axis].before, ", ",
           pads[axis].after, ") on axis ", axis);
    }
  }
}

ValueId fill_of(const Operand& value) {
  if (!value.shape.empty() && value.shape != Dims{1}) {
    fail(value.name, " must be a scalar, got shape ", value.shape);
  }
  return value.id;
}

ValueId reshaped(Builder& builder, ValueId value, const Integers& shape) {
  return builder.node(Op::Reshape, {value, builder.list(shape)});
}

// The engine wants all the pads before, and then all those after. It gets them from the graph
// rather than as a new constant, so that pads fed at run time can share one program.
ValueId by_side(Builder& builder, ValueId rows) {
  return reshaped(builder, builder.transposed(rows, {1, 0}), {-1});
}

void add_pad(Operation& operation, const Operand& x, ValueId sides, PadMode mode, ValueId fill) {
  const Attributes settings = {{"mode", std::string(to_string(mode))}};
  operation.set_output(operation.builder.node(Op::Pad, {x.id, sides, fill}, settings), x);
}

template <Given Paddings>
void pad(Operation& operation) {
  const Operand x = padded_input(operation);
  const ValueId rows = paddings_of(operation, x, Paddings);
  add_pad(operation, x, by_side(operation.builder, rows), PadMode::constant, no_value);
}

template <Given Paddings>
void pad_v2(Operation& operation) {
  const Operand x = padded_input(operation);
  ascend::check_product_pads(operation.product, x.dtype, "x");
  const ValueId rows = paddings_of(operation, x, Paddings);
  const ValueId fill = fill_of(operation.input("constant_values").expect_type(x.dtype));

  if (is_packed(x.dtype) && x.shape.back() % 2 != 0) {
    fail("the last size of x must be even for ", x.dtype, ", got shape ", x.shape);
  }
  const Pads pads = values_of(operation, rows);
  if (is_floating_point(x.dtype) && element_bits(x.dtype) <= 8) {
    check_no_crops(pads, concatenate("for ", x.dtype));
  }
  ascend::check_whole_bytes(x.dtype, pads.back(), "the paddings of the last axis");

  add_pad(operation, x, by_side(operation.builder, rows), PadMode::constant, fill);
}

struct Mode {
  std::string_view name;
  PadMode mode;
};

void pad_v3(Operation& operation) {
  static constexpr Mode modes[] = {
      {"constant", PadMode::constant}, {"reflect", PadMode::reflect}, {"edge", PadMode::edge}};
  const PadMode mode = find_by_name(modes, operation.text("mode"), "mode").mode;

  Builder& builder = operation.builder;
  const Operand x = padded_input(operation);
  const Operand paddings = operation.indices("paddings");
  if (element_count(paddings.shape) != int64_t{2} * x.rank()) {
    fail("paddings must have two entries for each axis of shape ", x.shape, ", got shape ",
         paddings.shape);
  }

  const ValueId sides = operation.flag("paddings_contiguous")
                            ? by_side(builder, reshaped(builder, paddings.id, {-1, 2}))
                            : reshaped(builder, paddings.id, {-1});
  const bool has_fill = mode == PadMode::constant && operation.has_input("constant_values");
  add_pad(operation, x, sides, mode,
          has_fill ? builder.cast(fill_of(operation.input("constant_values")), x.dtype) : no_value);
}

void mirror_pad(Operation& operation) {
  static constexpr Mode modes[] = {{"REFLECT", PadMode::reflect},
                                   {"SYMMETRIC", PadMode::symmetric}};
  const PadMode mode = find_by_name(modes, operation.text("mode"), "mode").mode;

  const Operand x = padded_input(operation);
  const ValueId rows = paddings_of(operation, x, Given::as_input);
  const Pads pads = values_of(operation, rows);
  check_no_crops(pads, "in a mirror");
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (pads[axis] != Padding()) {
      ascend::check_single_copy(mode, x.shape[axis], pads[axis], "paddings");
    }
  }
  add_pad(operation, x, by_side(operation.builder, rows), mode, no_value);
}

}  // namespace

std::span<const Lowering> padding_lowerings() {
  static constexpr Lowering rows[] = {
      {"MirrorPad", mirror_pad},
      {"Pad", pad<Given::as_input>},
      {"PadD", pad<Given::as_attribute>},
      {"PadV2", pad_v2<Given::as_input>},
      {"PadV2D", pad_v2<Given::as_attribute>},
      {"PadV3", pad_v3},
  };
  return rows;
}

}  // namespace stridewise::graph_mode

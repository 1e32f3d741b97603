// Operators that only regroup, reorder or join elements.

#include "ascend/ge/lowering/operation.h"
#include "core/shape.h"
#include "ops/shape/rules.h"

namespace stridewise::graph_mode {
namespace {

// A format would no longer name the right axes.
void set_rearranged(Operation& operation, ValueId y, const Operand& x) {
  operation.set_output(y, {.is_int4 = x.is_int4});
}

void identity(Operation& operation) {
  const Operand x = operation.input_or_int4("x");
  operation.set_output(x.id, x);
}

void reshape(Operation& operation) {
  Builder& builder = operation.builder;
  const Operand x = operation.input_or_int4("x");
  ValueId shape = operation.indices("shape").expect_rank(1, 1).id;

  // As in Caffe, an axis of -1 is the place after the last one.
  const int64_t first = normalize_axis(operation.integer("axis"), x.rank() + 1);
  const int64_t given = operation.integer("num_axes");
  const int64_t count = given == -1 ? x.rank() - first : given;
  if (count < 0 || count > x.rank() - first) {
    fail("num_axes must be from -1 to ", x.rank() - first, " at axis ", first, " of shape ",
         x.shape, ", got ", given);
  }

  if (count < x.rank()) {
    const ValueId before = builder.node(Op::Shape, {x.id}, {{"end", first}});
    const ValueId after = builder.node(Op::Shape, {x.id}, {{"start", first + count}});
    shape = builder.node(Op::Concat, {before, builder.cast(shape, DType::int64), after},
                         {{"axis", int64_t{0}}});
  }

  const int64_t is_empty = element_count(x.shape) == 0 ? 1 : 0;
  set_rearranged(operation, builder.node(Op::Reshape, {x.id, shape}, {{"allowzero", is_empty}}), x);
}

void flatten(Operation& operation) {
  const Operand x = operation.input_or_int4("x");
  const Attributes settings = {{"axis", operation.integer("axis")}};
  set_rearranged(operation, operation.builder.node(Op::Flatten, {x.id}, settings), x);
}

void add_transpose(Operation& operation, const Integers& perm) {
  const Operand x = operation.input_or_int4("x");
  const Dims order = with_context("perm", [&] { return distinct_axes(perm, x.rank()); });
  if (order.size() != x.rank()) {
    fail("perm must name each axis of shape ", x.shape, ", got ", order);
  }
  set_rearranged(operation, operation.builder.transposed(x.id, order), x);
}

void transpose(Operation& operation) {
  add_transpose(operation, operation.builder.integers(operation.indices("perm").id));
}

void transpose_by_attribute(Operation& operation) {
  add_transpose(operation, operation.list("perm"));
}

void add_concat(Operation& operation, int64_t given_axis) {
  Builder& builder = operation.builder;
  const std::vector<Operand> parts = operation.inputs("x");
  const int rank = parts[0].expect_rank(1, max_rank).rank();
  const int axis = with_context("concat_dim", [&] { return normalize_axis(given_axis, rank); });

  std::vector<ValueId> values;
  for (const Operand& part : parts) {
    Dims expected = parts[0].shape;
    expected[axis] = part.expect_rank(rank, rank).shape[axis];
    values.push_back(part.expect_shape(expected).expect_type(parts[0].dtype).id);
  }

  operation.set_output(builder.node(Op::Concat, values, {{"axis", int64_t{axis}}}), parts[0]);
}

void concat(Operation& operation) {
  const Operand axis = operation.indices("concat_dim");
  if (element_count(axis.shape) != 1) {
    fail("concat_dim must be one number, got shape ", axis.shape);
  }
  add_concat(operation, operation.builder.integers(axis.id)[0]);
}

void concat_by_attribute(Operation& operation) {
  add_concat(operation, operation.integer("concat_dim"));
}

}  // namespace

std::span<const Lowering> movement_lowerings() {
  static constexpr Lowering rows[] = {
      {"Concat", concat},
      {"ConcatD", concat_by_attribute},
      {"ConcatV2", concat},
      {"Flatten", flatten, Op::Flatten},
      {"Identity", identity},
      {"Reshape", reshape, Op::Reshape},
      {"Transpose", transpose, Op::Transpose},
      {"TransposeD", transpose_by_attribute, Op::Transpose},
  };
  return rows;
}

}  // namespace stridewise::graph_mode

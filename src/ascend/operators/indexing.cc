// Operators that read or write where indices point.

#include "ascend/operators/define.h"
#include "ops/index/indices.h"
#include "ops/index/scatter.h"
#include "ops/index/take.h"

namespace stridewise::ascend::operators {
namespace {

void add_gather(Call& call, const Operand& self, int axis, const Placeholder& indices,
                const Operand& out) {
  out.expect_type(self.dtype).expect_shape(gathered_shape(self.shape, indices, axis));
  const auto run = [=](const Operands& operands) {
    gather_into(operands.outputs[0], operands.inputs[0], operands.inputs[1], axis);
  };
  call.add_step(run, {self, indices}, {out});
}

// Makes `out` a copy of `self` for the next step to change. They are one if the call is in place.
void start_from(Call& call, const Operand& self, const Operand& out) {
  if (out.expect_type(self.dtype).expect_shape(self.shape).slot != self.slot) {
    call.copy(out, self);
  }
}

void add_index_copy(Call& call, const Operand& self, int64_t dim, const Operand& index,
                    const Operand& source, const Operand& out) {
  const int axis = self.axis_of(dim);
  const Operand list = index.expect_rank(0, 1).with_an_axis();
  source.expect_type(self.dtype).expect_shape(gathered_shape(self.shape, list, axis));

  const Placeholder indices = checked_indices(call, list, axis, {self.shape[axis]});
  start_from(call, self, out);
  const auto run = [=](const Operands& operands) {
    scatter_into(operands.outputs[0], operands.inputs[0], operands.inputs[1], axis);
  };
  call.add_step(run, {source, indices}, {out});
}

void add_index_fill(Call& call, const Operand& self, int64_t dim, const std::vector<int64_t>& index,
                    const Scalar& value, const Operand& out) {
  const int axis = self.axis_of(dim);
  for (const int64_t entry : index) {
    checked_index(entry, axis, self.shape[axis]);
  }
  Dims filled = self.shape;
  filled[axis] = std::ssize(index);

  start_from(call, self, out);
  const auto run = [=](const Operands& operands) {
    scatter_into(operands.outputs[0], operands.inputs[0], View(index, index.size()), axis);
  };
  call.add_step(run, {call.element_of(self, value).broadcast_to(filled)}, {out});
}

}  // namespace

OPERATOR(GatherV2, (input, self), (value<int64_t>, dim), (input, index), (output, out)) {
  // Some clients keep an axis of size 1 where a single index was.
  add_gather(call, self, self.axis_of(dim),
             out.rank() == self.rank() ? index.with_an_axis() : index, out);
}

OPERATOR(IndexSelect, (input, self), (value<int64_t>, dim), (input, index), (output, out)) {
  add_gather(call, self, self.axis_of(dim), index.expect_rank(0, 1).with_an_axis(), out);
}

OPERATOR(Embedding, (input, weight), (input, indices), (output, out)) {
  add_gather(call, weight.expect_rank(2, 2), 0, indices, out);
}

OPERATOR(IndexCopy, (input, self), (value<int64_t>, dim), (input, index), (input, source),
         (output, out)) {
  add_index_copy(call, self, dim, index, source, out);
}

OPERATOR(InplaceIndexCopy, (in_place, self), (value<int64_t>, dim), (input, index),
         (input, source)) {
  add_index_copy(call, self, dim, index, source, self);
}

OPERATOR(IndexFillTensor, (input, self), (value<int64_t>, dim), (list, index), (scalar, value),
         (output, out)) {
  add_index_fill(call, self, dim, index, value, out);
}

OPERATOR(InplaceIndexFillTensor, (in_place, self), (value<int64_t>, dim), (list, index),
         (scalar, value)) {
  add_index_fill(call, self, dim, index, value, self);
}

OPERATOR(Scatter, (input, self), (value<int64_t>, dim), (input, index), (input, source),
         (value<int64_t>, reduce), (output, out)) {
  constexpr ScatterRule rules[] = {ScatterRule::replace, ScatterRule::add, ScatterRule::multiply};
  if (reduce < 0 || reduce >= std::ssize(rules)) {
    fail("reduce must be 0 to replace, 1 to add or 2 to multiply; got ", reduce);
  }

  // As in PyTorch, the source may be larger than the index.
  Placeholder updates = source.expect_rank(index.rank(), index.rank());
  for (int axis = 0; axis < index.rank(); ++axis) {
    updates = updates.slice(axis, {0, index.shape[axis]});
  }
  call.set(out.expect_type(self.dtype),
           scatter_elements(call, {self, index, updates, rules[reduce]}, self.axis_of(dim)));
}

}  // namespace stridewise::ascend::operators

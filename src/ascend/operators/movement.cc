// Operators that move elements about. Most are a copy between two views.

#include "ascend/operators/define.h"
#include "core/arithmetic.h"
#include "ops/index/patterns.h"
#include "ops/shape/range.h"
#include "ops/shape/rearrange.h"
#include "ops/shape/rules.h"

namespace stridewise::ascend::operators {
namespace {

void add_move(Call& call, const Operand& out, const Placeholder& source) {
  call.set(out.expect_type(source.dtype), source);
}

Placeholder rolled(Call& call, const Placeholder& x, int axis, int64_t shift) {
  const int64_t size = x.shape[axis];
  const int64_t wrapped = size == 0 ? 0 : (shift % size + size) % size;
  const Placeholder y = call.temporary_for(x.dtype, {x});
  call.copy(y.slice(axis, {wrapped}), x.slice(axis, {0, size - wrapped}));
  call.copy(y.slice(axis, {0, wrapped}), x.slice(axis, {size - wrapped}));
  return y;
}

void add_triangle(Call& call, const Operand& self, int64_t diagonal, bool keeps_upper,
                  const Operand& out) {
  add_move(
      call, out,
      keep_triangle(call, self.expect_rank(2, max_rank), call.constant(diagonal), keeps_upper));
}

}  // namespace

OPERATOR(Cast, (input, self), (dtype, dtype), (output, out)) {
  call.copy(out.expect_type(dtype).expect_shape(self.shape), self);
}

OPERATOR(InplaceCopy, (in_place, self), (input, source)) {
  call.copy(self, source.spread_to(self.shape));
}

OPERATOR(InplaceFillScalar, (in_place, self), (scalar, value)) {
  call.copy(self, call.element_of(self, value));
}

OPERATOR(InplaceZero, (in_place, self)) {
  call.copy(self, call.constant(Scalar::from_code(self.dtype, 0)));
}

OPERATOR(Permute, (input, self), (integers, dims), (output, out)) {
  add_move(call, out, self.permute(dims));
}

OPERATOR(Flatten, (input, self), (value<int64_t>, axis), (output, out)) {
  // Any strides allow the output's axes to be split, but not the input's to be merged.
  out.expect_shape(flattened_shape(self.shape, axis));
  add_move(call, out.as(out.reshape(self.shape)), self);
}

OPERATOR(Slice, (input, self), (value<int64_t>, dim), (value<int64_t>, start),
         (value<int64_t>, end), (value<int64_t>, step), (output, out)) {
  add_move(call, out, self.slice(self.axis_of(dim), {start, end, step}));
}

OPERATOR(SliceV2, (input, self), (integers, starts), (integers, ends), (integers, axes),
         (integers, steps), (output, out)) {
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    fail("starts, ends and steps must each have an entry for each of the axes ", axes, "; got ",
         starts, ", ", ends, " and ", steps);
  }

  const Dims named = distinct_axes(axes, self.rank());
  Placeholder part = self;
  for (int entry = 0; entry < named.size(); ++entry) {
    part = part.slice(static_cast<int>(named[entry]), {starts[entry], ends[entry], steps[entry]});
  }
  add_move(call, out, part);
}

OPERATOR(Cat, (inputs, tensors), (value<int64_t>, dim), (output, out)) {
  if (tensors.empty()) {
    fail("tensors must not be empty");
  }

  // As in PyTorch, a tensor of shape [0] may stand among tensors of any rank.
  std::vector<Operand> parts;
  std::vector<TensorSpec> specs;
  for (const Operand& tensor : tensors) {
    if (tensor.shape != Dims(0) || out.rank() == 1) {
      parts.push_back(tensor);
      specs.push_back({out.dtype, tensor.shape, tensor.strides});
    }
  }
  const int axis = (parts.empty() ? out : parts.front()).axis_of(dim);
  out.expect_shape(parts.empty() ? Dims(0) : concatenated_shape(specs, axis));

  int64_t start = 0;
  for (const Operand& part : parts) {
    call.copy(out.slice(axis, {start, start + part.shape[axis]}), part);
    start += part.shape[axis];
  }
}

OPERATOR(SplitTensor, (input, self), (value<uint64_t>, chunk_size), (value<int64_t>, dim),
         (outputs, out)) {
  const int axis = self.axis_of(dim);
  const int64_t size = self.shape[axis];
  if (chunk_size == 0 && size > 0) {
    fail("chunk_size must be positive");
  }

  const auto chunk = static_cast<int64_t>(std::min<uint64_t>(chunk_size, size));
  const int64_t pieces = size == 0 ? 1 : divide_up(size, chunk);
  if (std::ssize(out) != pieces) {
    fail("out must have ", pieces, " tensors, for chunks of ", chunk_size, " from an axis of size ",
         size, "; got ", out.size());
  }
  for (int64_t piece = 0; piece < pieces; ++piece) {
    add_move(call, out[piece], self.slice(axis, {piece * chunk}).slice(axis, {0, chunk}));
  }
}

OPERATOR(Repeat, (input, self), (integers, repeats), (output, out)) {
  const Placeholder x =
      self.broadcast_to(broadcast_shape(self.shape, Dims::repeated(repeats.size(), 1)));
  out.expect_type(self.dtype).expect_shape(tiled_shape(x.shape, repeats));
  call.add_step(
      [](const Operands& operands) { tile_into(operands.outputs[0], operands.inputs[0]); }, {x},
      {out});
}

OPERATOR(RepeatInterleaveIntWithDim, (input, self), (value<int64_t>, repeats),
         (value<int64_t>, dim), (value<int64_t>, output_size), (output, out)) {
  const int axis = self.axis_of(dim);
  Dims factors = Dims::repeated(self.rank(), 1);
  factors[axis] = repeats;
  out.expect_type(self.dtype).expect_shape(tiled_shape(self.shape, factors));
  if (output_size != out.shape[axis]) {
    fail("output_size must be ", out.shape[axis], ", got ", output_size);
  }

  Dims copies = unsqueezed_shape(self.shape, {axis + 1});
  const Placeholder single = self.reshape(copies);
  copies[axis + 1] = repeats;
  call.copy(out.reshape(copies), single);
}

OPERATOR(Roll, (input, self), (list, shifts), (list, dims), (output, out)) {
  if (shifts.size() != std::max<size_t>(dims.size(), 1)) {
    fail("shifts must have an entry for each of the ", dims.size(),
         " dims, or one if there are none; got ", shifts.size());
  }
  Placeholder y = self;
  if (dims.empty()) {
    y = rolled(call, call.reshape(self, self.size()), 0, shifts[0]).reshape(self.shape);
  }
  for (size_t entry = 0; entry < dims.size(); ++entry) {
    y = rolled(call, y, self.axis_of(dims[entry]), shifts[entry]);
  }
  add_move(call, out, y);
}

OPERATOR(Tril, (input, self), (value<int64_t>, diagonal), (output, out)) {
  add_triangle(call, self, diagonal, /*keeps_upper=*/false, out);
}

OPERATOR(InplaceTril, (in_place, self), (value<int64_t>, diagonal)) {
  add_triangle(call, self, diagonal, /*keeps_upper=*/false, self);
}

OPERATOR(Triu, (input, self), (value<int64_t>, diagonal), (output, out)) {
  add_triangle(call, self, diagonal, /*keeps_upper=*/true, out);
}

OPERATOR(InplaceTriu, (in_place, self), (value<int64_t>, diagonal)) {
  add_triangle(call, self, diagonal, /*keeps_upper=*/true, self);
}

OPERATOR(Arange, (scalar, start), (scalar, end), (scalar, step), (output, out)) {
  const bool is_real =
      std::ranges::any_of(std::array{start.dtype(), end.dtype(), step.dtype()}, is_floating_point);
  const DType common = is_real ? DType::float64 : DType::int64;
  const NumberRange range(start.to(common), end.to(common), step.to(common));

  // Clients count in float32, which may find one more or one fewer.
  if (std::abs(range.size() - out.size()) > (is_real ? 1 : 0)) {
    fail("out must have ", range.size(), " elements, got shape ", out.shape);
  }
  const Placeholder numbers =
      call.temporary(is_real == is_floating_point(out.dtype) ? out.dtype : common, out.size());
  call.add_step([range](const Operands& operands) { range.write(operands.outputs[0]); }, {},
                {numbers});
  call.set(out, numbers.reshape(out.shape));
}

}  // namespace stridewise::ascend::operators

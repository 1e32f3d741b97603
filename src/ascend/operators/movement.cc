// Operators that move elements about. Most are a copy between two views.

#include "ascend/operators/define.h"
#include "core/arithmetic.h"
#include "ops/index/take.h"
#include "ops/shape/rearrange.h"
#include "ops/shape/rules.h"

namespace stridewise::ascend::operators {
namespace {

void add_move(Call& call, const Operand& out, const Operand& source) {
  call.add_copy(out.expect_type(source.dtype).expect_shape(source.shape), source);
}

int read_axis(int64_t dim, const Operand& tensor) {
  return with_context("dim", [&] { return normalize_axis(dim, tensor.rank()); });
}

}  // namespace

OPERATOR(Cast, (input, self), (dtype, dtype), (output, out)) {
  call.add_copy(out.expect_type(dtype).expect_shape(self.shape), self);
}

OPERATOR(InplaceCopy, (in_place, self), (input, source)) {
  call.add_copy(self, source);
}

OPERATOR(InplaceFillScalar, (in_place, self), (scalar, value)) {
  call.add_copy(self, call.constant(with_context("value", [&] { return value.to(self.dtype); })));
}

OPERATOR(InplaceZero, (in_place, self)) {
  call.add_copy(self, call.constant(Scalar::from_code(self.dtype, 0)));
}

OPERATOR(Permute, (input, self), (integers, dims), (output, out)) {
  add_move(call, out, self.permute(dims));
}

OPERATOR(Flatten, (input, self), (value<int64_t>, axis), (output, out)) {
  // Any strides allow the output's axes to be split, but not the input's to be merged.
  add_move(call, out.expect_shape(flattened_shape(self.shape, axis)).reshape(self.shape), self);
}

OPERATOR(Slice, (input, self), (value<int64_t>, dim), (value<int64_t>, start),
         (value<int64_t>, end), (value<int64_t>, step), (output, out)) {
  add_move(call, out, self.slice(read_axis(dim, self), {start, end, step}));
}

OPERATOR(SliceV2, (input, self), (integers, starts), (integers, ends), (integers, axes),
         (integers, steps), (output, out)) {
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    fail("starts, ends and steps must each have an entry for each of the axes ", axes, "; got ",
         starts, ", ", ends, " and ", steps);
  }

  const Dims named = distinct_axes(axes, self.rank());
  Operand part = self;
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
  const int axis = read_axis(dim, parts.empty() ? out : parts.front());
  out.expect_shape(parts.empty() ? Dims(0) : concatenated_shape(specs, axis));

  int64_t start = 0;
  for (const Operand& part : parts) {
    call.add_copy(out.slice(axis, {start, start + part.shape[axis]}), part);
    start += part.shape[axis];
  }
}

OPERATOR(SplitTensor, (input, self), (value<uint64_t>, chunk_size), (value<int64_t>, dim),
         (outputs, out)) {
  const int axis = read_axis(dim, self);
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

OPERATOR(GatherV2, (input, self), (value<int64_t>, dim), (input, index), (output, out)) {
  const int axis = read_axis(dim, self);

  // Some clients keep an axis of size 1 where a single index was.
  const Operand indices = index.rank() == 0 && out.rank() == self.rank() ? index.reshape(1) : index;
  out.expect_type(self.dtype).expect_shape(gathered_shape(self.shape, indices, axis));
  call.add_step(
      [=](const Frame& frame) { gather_into(frame[out], frame[self], frame[indices], axis); });
}

}  // namespace stridewise::ascend::operators

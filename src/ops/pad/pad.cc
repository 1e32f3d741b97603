// The public functions that the pad engine serves.

#include "ops/pad/pad.h"

#include "core/device.h"
#include "core/fail.h"
#include "ops/output.h"
#include "ops/pad/plan.h"
#include "stridewise/copy.h"

namespace stridewise {

void pad_unchecked(const MutableView& out, const View& x, const Pads& pads,
                   const PadOptions& options) {
  require_cpu(x, "x");
  require_cpu(out, "out");
  const Scalar fill = fill_element(options.mode, options.value, x.dtype());
  if (out.size() > 0) {
    PadPlan(TensorSpec::of(x), TensorSpec::of(out), pads, options.mode, fill).run(x, out);
  }
}

void copy_unchecked(const MutableView& out, const View& x) {
  pad_unchecked(out, x, Pads::repeated(x.rank(), 0), {.value = Scalar::from_code(x.dtype(), 0)});
}

Tensor pad(const View& x, const Pads& pads, const PadOptions& options) {
  return with_context("pad", [&] {
    Tensor out = new_output(padded_shape(x.shape(), pads, options.mode), x.dtype(), x);
    pad_unchecked(out, x, pads, options);
    return out;
  });
}

void pad_into(const MutableView& out, const View& x, const Pads& pads, const PadOptions& options) {
  with_context("pad", [&] {
    check_output(out, padded_shape(x.shape(), pads, options.mode), x.dtype());
    check_apart(out, x, "x");
    pad_unchecked(out, x, pads, options);
  });
}

PaddedLayout padded_layout(const View& x, const Pads& pads, PadMode mode) {
  return with_context("pad", [&] {
    const Dims shape = padded_shape(x.shape(), pads, mode);
    return with_context("output", [&] {
      byte_count(shape, x.dtype());
      return PaddedLayout{shape, dense_strides(shape, layout_like(x.shape(), x.strides()))};
    });
  });
}

Tensor copy(const View& x, Layout layout) {
  return copy_to(x.device(), x, layout);
}

Tensor copy_to(Device device, const View& x, Layout layout) {
  return with_context("copy", [&] {
    Tensor out = Tensor::empty_on(device, x.shape(), x.dtype(), layout);
    copy_unchecked(out, x);
    return out;
  });
}

void copy_into(const MutableView& out, const View& x) {
  with_context("copy", [&] {
    check_output(out, x.shape(), x.dtype());
    check_apart(out, x, "x");
    copy_unchecked(out, x);
  });
}

Tensor Tensor::full(const Dims& shape, const Scalar& value, DType dtype, Layout layout) {
  return with_context("full", [&] {
    // A fill is the padding of nothing.
    Tensor out = empty(shape, dtype, layout);
    const View nothing(std::span<const std::byte>(), dtype, 0);
    const MutableView flat(out.storage(), dtype, out.size());
    pad_unchecked(flat, nothing, {{0, out.size()}}, {.value = value});
    return out;
  });
}

}  // namespace stridewise

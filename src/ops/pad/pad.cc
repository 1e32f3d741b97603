// The public functions that the pad engine serves.

#include "ops/pad/pad.h"

#include "core/fail.h"
#include "cuda/backend.h"
#include "ops/output.h"
#include "ops/pad/cuda_plan.h"
#include "ops/pad/plan.h"
#include "ops/pad/transfer.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

void check_memory(const View& view, std::string_view name) {
  if (!view.device().is_cpu() && view.size() > 0 && !cuda::owns(view.device(), view.data())) {
    fail(name, " is said to be on ", view.device(), ", but its memory is not that GPU's");
  }
}

void copy_across_devices(const MutableView& out, const View& x) {
  if (out.device() == x.device()) {
    copy_unchecked(out, x);
  } else if (out.device().is_cpu() || x.device().is_cpu()) {
    transfer(out, x);
  } else {
    fail("x is on ", x.device(), " and out on ", out.device(), "; copy through the CPU");
  }
}

}  // namespace

void pad_unchecked(const MutableView& out, const View& x, const Pads& pads,
                   const PadOptions& options) {
  const Scalar fill = fill_element(options.mode, options.value, x.dtype());
  if (out.size() == 0) {
    return;
  }

  if (out.device().is_cpu()) {
    PadPlan(TensorSpec::of(x), TensorSpec::of(out), pads, options.mode, fill).run(x, out);
  } else {
    cuda::launch(out.device(), plan_cuda_pad(x, out, pads, options.mode, fill));
  }
}

void copy_unchecked(const MutableView& out, const View& x) {
  pad_unchecked(out, x, Pads::repeated(x.rank(), 0), {.value = Scalar::from_code(x.dtype(), 0)});
}

Tensor pad(const View& x, const Pads& pads, const PadOptions& options) {
  return with_context("pad", [&] {
    check_memory(x, "x");
    Tensor out = new_output(padded_shape(x.shape(), pads, options.mode), x.dtype(), x);
    pad_unchecked(out, x, pads, options);
    return out;
  });
}

void pad_into(const MutableView& out, const View& x, const Pads& pads, const PadOptions& options) {
  with_context("pad", [&] {
    check_output(out, padded_shape(x.shape(), pads, options.mode), x.dtype());
    if (out.device() != x.device()) {
      fail("out must be on x's device, ", x.device(), ", but is on ", out.device());
    }
    check_apart(out, x, "x");
    check_memory(x, "x");
    check_memory(out, "out");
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
    check_memory(x, "x");
    Tensor out = Tensor::empty_on(device, x.shape(), x.dtype(), layout);
    copy_across_devices(out, x);
    return out;
  });
}

void copy_into(const MutableView& out, const View& x) {
  with_context("copy", [&] {
    check_output(out, x.shape(), x.dtype());
    check_apart(out, x, "x");
    check_memory(x, "x");
    check_memory(out, "out");
    copy_across_devices(out, x);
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

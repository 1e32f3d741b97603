#include "stridewise/pad.h"

#include <optional>
#include <utility>

#include "arguments.h"
#include "array.h"
#include "bindings.h"
#include "codes.h"
#include "core/fail.h"
#include "cupy.h"
#include "gil.h"
#include "stridewise/cuda.h"
#include "torch.h"
#include "torch_threads.h"

namespace stridewise::python {
namespace {

constexpr const char* pad_doc = R"(Pad or crop each axis of `x`.

Args:
    x: A NumPy array, PyTorch tensor or DLPack tensor of rank 1 to 8, with any strides. In a build
        with CUDA it may be PyTorch's or CuPy's on a GPU, and is then padded on their current stream.
    pads: A (before, after) pair per axis, first axis first, or one number for every side.
        A negative count crops.
    mode: "constant", "reflect", "symmetric", "edge" or "wrap", as in `numpy.pad`. All but the
        first crop before they pad.
    value: The fill of constant mode. An integer type must hold it exactly, a floating-point type
        rounds it once, and a NumPy scalar of x's own type keeps its bits.
    out: Where to write the result. It has the result's shape, type and device, and overlaps
        neither itself nor `x`.
    dtype: What the elements mean, if `x` holds unsigned codes: "hifloat8", for one. `value` is
        then encoded in that type. The 4-bit types take a byte for each code.

Returns:
    `out` if given. Otherwise a new array, which is PyTorch's or CuPy's if `x` is and on the same
    device. It is row-major, or channels-last if `x` is.

Raises:
    Error: An argument was refused.

>>> sw.pad(np.array([1, 2, 3]), [(2, 1)], "reflect")
array([3, 2, 1, 2, 3, 2]))";

// The library moves codes without reading them, so it gets the fill as one more code.
Scalar stored_fill(const Scalar& value, bool is_code, DType meaning, const Array& x) {
  return with_context("value", [&] {
    const Scalar fill = is_code ? Scalar::from_code(meaning, value.code()) : value.to(meaning);
    return Scalar::from_code(x.view.dtype(), fill.code());
  });
}

struct PadCall {
  Array x;
  Pads pads;
  PadOptions options;
  std::optional<Array> out;
};

PadCall read_call(nb::handle x, nb::handle pads, nb::handle mode, nb::handle value, nb::handle out,
                  nb::handle dtype) {
  PadCall call{.x = to_array(x, "x", FourBitTypes::as_bytes, Devices::cpu_or_gpu),
               .pads = {},
               .options = {parse_pad_mode(to_text(mode, "mode")), to_scalar(value, "value")},
               .out = to_output(out, FourBitTypes::as_bytes, Devices::cpu_or_gpu)};
  call.pads = to_pairs(pads, call.x.view.rank(), "pads");

  const DType meaning = meaning_of(call.x, dtype);
  if (meaning != call.x.view.dtype() && call.options.mode == PadMode::constant) {
    call.options.value = stored_fill(call.options.value, is_code(value, call.options.value, call.x),
                                     meaning, call.x);
  }

  // The library would see the bytes of a 4-bit array and those of a uint8 one as alike.
  if (call.out && call.out->dtype != call.x.dtype) {
    fail("out must have x's type, ", call.x.dtype, ", got ", call.out->dtype);
  }

  // Each framework orders its reads, writes and reuse of memory on a stream of its own.
  const Device device = call.x.view.device();
  if (call.out && !device.is_cpu() && call.out->view.device() == device &&
      call.out->framework != call.x.framework) {
    fail("on a GPU, x and out must both be PyTorch's or both CuPy's; from_dlpack converts one");
  }
  return call;
}

nb::object pad_on_gpu(const PadCall& call, nb::handle x, nb::handle out) {
  const View& source = call.x.view;
  const bool is_torch = call.x.framework == Framework::torch;
  const auto run = [&](const MutableView& destination) {
    const uintptr_t stream = is_torch ? torch_stream(source.device()) : cupy_stream(x);
    const CudaStreamScope scope(reinterpret_cast<CUstream_st*>(stream));
    without_gil([&] { pad_into(destination, source, call.pads, call.options); });
  };

  if (call.out) {
    run(call.out->view);
    return finish_output(out, *call.out);
  }

  // The framework's pool is quick, knows the stream, and works while a graph is captured.
  const PaddedLayout layout = padded_layout(source, call.pads, call.options.mode);
  const Allocation result = is_torch ? new_torch_tensor(x, layout) : new_cupy_array(x, layout);
  run(MutableView::from_device_pointer(source.device(), reinterpret_cast<void*>(result.address),
                                       source.dtype(), layout.shape, layout.strides));
  return result.array;
}

nb::object pad_array(nb::handle x, nb::handle pads, nb::handle mode, nb::handle value,
                     nb::handle out, nb::handle dtype) {
  const PadCall call =
      with_context("pad", [&] { return read_call(x, pads, mode, value, out, dtype); });

  if (!call.x.view.device().is_cpu()) {
    return pad_on_gpu(call, x, out);
  }
  if (call.out) {
    compute(call.x.framework,
            [&] { pad_into(call.out->view, call.x.view, call.pads, call.options); });
    return finish_output(out, *call.out);
  }
  return to_python(
      compute(call.x.framework, [&] { return pad(call.x.view, call.pads, call.options); }),
      call.x.dtype, call.x.framework);
}

}  // namespace

void bind_pad(nb::module_& module) {
  using namespace nb::literals;
  module.def("pad", pad_array, "x"_a.none(), "pads"_a.none(), "mode"_a.none() = "constant",
             "value"_a.none() = 0, nb::kw_only(), "out"_a = nb::none(), "dtype"_a = nb::none(),
             pad_doc);
}

}  // namespace stridewise::python

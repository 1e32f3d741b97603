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
#include "objects.h"
#include "stridewise/cuda.h"
#include "torch.h"
#include "torch_threads.h"

namespace stridewise::python {
namespace {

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

// The pairs that `pads` stands for, and the shape and the strides of a new result.
nb::tuple pad_geometry(nb::handle x, nb::handle pads, nb::handle mode) {
  const PadCall call = with_context(
      "pad", [&] { return read_call(x, pads, mode, nb::int_(0), nb::none(), nb::none()); });
  const PaddedLayout layout = padded_layout(call.x.view, call.pads, call.options.mode);

  nb::list pairs;
  for (const Padding& padding : call.pads) {
    pairs.append(nb::make_tuple(padding.before, padding.after));
  }
  return nb::make_tuple(pairs, tuple_of(layout.shape), tuple_of(layout.strides));
}

}  // namespace

void bind_pad(nb::module_& module) {
  using namespace nb::literals;
  module.def("pad", pad_array, "x"_a.none(), "pads"_a.none(), "mode"_a.none() = "constant",
             "value"_a.none() = 0, nb::kw_only(), "out"_a = nb::none(), "dtype"_a = nb::none(),
             "The part of `stridewise.pad` that takes the library's own element types.");
  module.def("_pad_geometry", pad_geometry, "x"_a.none(), "pads"_a.none(), "mode"_a.none());
}

}  // namespace stridewise::python

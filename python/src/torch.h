// PyTorch tensors: DLPack, plus what it cannot say about autograd, lazy negation and streams.

#pragma once

#include "array.h"
#include "stridewise/pad.h"

namespace stridewise::python {

bool is_torch_tensor(nb::handle object);

/// Whether `torch.jit.trace` or `make_fx` is recording this thread's calls.
bool is_torch_tracing();

/// Throws if PyTorch is recording the tensor's gradient, or a trace. A tensor on a GPU is ready for
/// work on `torch_stream`.
Array from_torch(nb::handle tensor, Devices devices);

/// The stream on which PyTorch would queue its own work for this GPU.
uintptr_t torch_stream(Device device);

/// A tensor from PyTorch's own pool, of the type and on the device of `like`.
Allocation new_torch_tensor(nb::handle like, const PaddedLayout& layout);

nb::object to_torch(Tensor tensor);

/// Lets a backward pass that saved the tensor's old values notice that they are gone.
void tell_autograd_of_write(nb::handle tensor);

}  // namespace stridewise::python

// PyTorch tensors: DLPack, plus what DLPack cannot say about autograd and lazy negation.

#pragma once

#include "array.h"

namespace stridewise::python {

bool is_torch_tensor(nb::handle object);

/// Throws for a tensor whose gradient autograd is recording, since results carry none.
Array from_torch(nb::handle tensor);

nb::object to_torch(Tensor tensor);

/// Lets a backward pass that saved the tensor's old values notice that they are gone.
void tell_autograd_of_write(nb::handle tensor);

}  // namespace stridewise::python

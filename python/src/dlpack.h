// DLPack, the protocol by which array libraries lend each other memory.

#pragma once

#include "array.h"

namespace stridewise::python {

bool is_dlpack_tensor(nb::handle object);

/// Reads an object that has `__dlpack__`.
Array from_dlpack(nb::handle object);

/// Takes over the tensor in a capsule, versioned or not.
Array from_capsule(nb::handle capsule);

/// An unversioned capsule, which every consumer reads.
nb::object to_capsule(Tensor tensor);

}  // namespace stridewise::python

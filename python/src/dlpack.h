// DLPack, the protocol by which array libraries lend each other memory.

#pragma once

#include <optional>

#include "array.h"

namespace stridewise::python {

bool is_dlpack_tensor(nb::handle object);

/// Reads an object on the CPU that has `__dlpack__`.
Array from_dlpack(nb::handle object);

/// The capsule of one on a GPU, whose producer makes it ready for work on `stream`.
nb::object capsule_for_stream(nb::handle object, uintptr_t stream);

/// Takes over the tensor in a capsule, versioned or not. `byte_strides` replace the capsule's.
Array from_capsule(nb::handle capsule, Devices devices,
                   const std::optional<Dims>& byte_strides = std::nullopt);

/// An unversioned capsule, which every consumer reads.
nb::object to_capsule(Tensor tensor);

}  // namespace stridewise::python

// Arrays as they cross between Python and the library, in either direction and never copied.

#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise::python {

namespace nb = nanobind;

/// Whose arrays a call returns.
enum class Framework : uint8_t { numpy, torch, cupy };

/// Where a call's arrays may be. Only PyTorch's and CuPy's are ever taken on a GPU, because the
/// work has to go on a stream of their framework's, and DLPack gives no way to ask for one.
enum class Devices : uint8_t { cpu, cpu_or_gpu };

/// The memory of a Python array. Like any Python object, it must die with the GIL held.
struct Array {
  /// The elements. Python keeps 4-bit ones a byte each, so for those this is a view of uint8.
  MutableView view;

  /// What the elements mean.
  DType dtype;

  bool is_writable;
  Framework framework;

  /// Keeps the memory alive.
  nb::object owner;
};

/// A framework's new array, and the address of its memory.
struct Allocation {
  nb::object array;
  uintptr_t address;
};

/// An operator that does arithmetic would mistake the view of a 4-bit array for one of integers.
enum class FourBitTypes : uint8_t { refused, as_bytes };

/// The type in which Python stores one element of `dtype`.
inline DType stored_type(DType dtype) {
  return element_bits(dtype) < 8 ? DType::uint8 : dtype;
}

/// Reads a NumPy array, a PyTorch tensor or a DLPack tensor. Errors start with `name`.
Array to_array(nb::handle object, std::string_view name,
               FourBitTypes four_bit = FourBitTypes::refused, Devices devices = Devices::cpu);

/// The same, or nothing for None.
std::optional<Array> to_optional_array(nb::handle object, std::string_view name);

/// The same for an array that must be writable.
Array to_writable_array(nb::handle object, std::string_view name, FourBitTypes four_bit,
                        Devices devices = Devices::cpu);

/// The same for the argument `out`, or nothing for None.
std::optional<Array> to_output(nb::handle out, FourBitTypes four_bit = FourBitTypes::refused,
                               Devices devices = Devices::cpu);

/// Throws for a tensor that is at `place`, which the call cannot reach.
[[noreturn]] void refuse_place(std::string_view place);

/// An array that takes over `stored`, whose elements mean `dtype`.
nb::object to_python(Tensor stored, DType dtype, Framework framework);

/// Gives back the argument `out` after writing to it.
nb::object finish_output(nb::handle out, const Array& written);

}  // namespace stridewise::python

// Reads the arguments that are not arrays. Errors start with `name`, the argument's.

#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <string_view>

#include "stridewise/dims.h"
#include "stridewise/padding.h"
#include "stridewise/scalar.h"

namespace stridewise::python {

namespace nb = nanobind;

/// The text lives as long as `object`.
std::string_view to_text(nb::handle object, std::string_view name);

bool to_flag(nb::handle object, std::string_view name);

/// Anything that can be an index.
int64_t to_integer(nb::handle object, std::string_view name);

/// The library checks its range.
int to_thread_count(nb::handle object, std::string_view name);

/// The entries of a sequence, or anything else as a list of one.
nb::list to_entries(nb::handle object);

/// A sequence of integers, or one integer as a list of one.
Dims to_dims(nb::handle object, std::string_view name);

/// A sequence of integers and (before, after) pairs, or one integer as a list of one.
Pads to_pads(nb::handle object, std::string_view name);

/// A (before, after) pair for each of `rank` axes, from any form of `numpy.pad`'s `pad_width` but
/// a bare pair for several axes.
Pads to_pairs(nb::handle object, int rank, std::string_view name);

/// A Python number, a NumPy scalar or an array of rank 0, exactly.
Scalar to_scalar(nb::handle object, std::string_view name);

}  // namespace stridewise::python

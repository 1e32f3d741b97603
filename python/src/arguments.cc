#include "arguments.h"

#include <optional>
#include <string>
#include <utility>

#include "array.h"
#include "core/fail.h"
#include "dlpack.h"
#include "numpy.h"
#include "objects.h"

namespace stridewise::python {
namespace {

// The object as an error message shows it.
std::string shown(nb::handle object) {
  constexpr size_t longest = 80;
  const nb::object text = nb::steal(PyObject_Repr(object.ptr()));
  PyErr_Clear();  // Python refuses to print an integer of thousands of digits.
  return text.is_valid() && nb::len(text) <= longest ? text_of(text)
                                                     : "a long " + class_name(object);
}

// Text counts as none, and a PyTorch tensor is one though it does not say so.
bool is_sequence(nb::handle object) {
  PyObject* pointer = object.ptr();
  if (PyLong_Check(pointer) || PyUnicode_Check(pointer) || PyBytes_Check(pointer)) {
    return false;
  }
  return PySequence_Check(pointer) != 0 || is_dlpack_tensor(object);
}

// Nothing unless the object is a sequence with a length, which an array of rank 0 lacks.
std::optional<int64_t> length_of(nb::handle object) {
  if (!is_sequence(object)) {
    return std::nullopt;
  }

  const int64_t length = PyObject_Size(object.ptr());
  if (length < 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  return length;
}

nb::object item(nb::handle sequence, int64_t index) {
  if (PyList_CheckExact(sequence.ptr()) || PyTuple_CheckExact(sequence.ptr())) {
    return checked(PySequence_GetItem(sequence.ptr(), index));  // The quicker way.
  }
  return sequence[nb::int_(index)];
}

// Reads each entry of a sequence. Anything else is one integer.
template <class Entry>
PerAxis<Entry> to_list(nb::handle object, std::string_view name,
                       Entry (*to_entry)(nb::handle, std::string_view)) {
  const std::optional<int64_t> length = length_of(object);
  if (!length) {
    return PerAxis<Entry>(to_integer(object, name));
  }
  if (*length > max_rank) {
    fail(name, ": expected at most ", max_rank, " entries, one per axis, got ", *length);
  }

  PerAxis<Entry> list;
  for (int64_t index = 0; index < *length; ++index) {
    list.push_back(to_entry(item(object, index), name));
  }
  return list;
}

Padding to_pair(nb::handle object, std::string_view name) {
  if (length_of(object) != 2) {
    fail(name, ": expected a (before, after) pair for each axis, got ", shown(object));
  }
  return {to_integer(item(object, 0), name), to_integer(item(object, 1), name)};
}

Padding to_padding(nb::handle object, std::string_view name) {
  return length_of(object) ? to_pair(object, name) : to_integer(object, name);
}

// NumPy broadcasts a list of one to both sides.
Padding to_sides(nb::handle object, std::string_view name) {
  return length_of(object) == 1 ? to_integer(item(object, 0), name) : to_padding(object, name);
}

// As in `{-1: (1, 2)}`. The other axes are left alone.
Pads pairs_by_axis(nb::handle object, int rank, std::string_view name) {
  Pads pads = Pads::repeated(rank, 0);
  for (const auto [key, sides] : nb::borrow<nb::dict>(object)) {
    const int64_t axis = to_integer(key, name);
    if (axis < -rank || axis >= rank) {
      fail(name, ": ", shown(object), " names axis ", axis, ", but there are only ", rank);
    }
    pads[static_cast<int>(axis < 0 ? axis + rank : axis)] = to_sides(sides, name);
  }
  return pads;
}

Scalar integer_scalar(nb::handle integer, std::string_view name) {
  if (int64_t value = 0; nb::try_cast(integer, value)) {
    return value;
  }
  if (uint64_t value = 0; nb::try_cast(integer, value)) {
    return value;
  }

  // Rounding here could bring an integer that does not fit back into range.
  if (double value = 0; nb::try_cast(integer, value) && integer.equal(nb::float_(value))) {
    return value;
  }
  fail(name, ": ", shown(integer), " fits neither 64 bits nor, exactly, a float64");
}

Scalar only_element(const Array& array, std::string_view name) {
  if (array.view.rank() != 0) {
    fail(name, ": expected a number, got an array of shape ", array.view.shape());
  }
  return with_context(name,
                      [&] { return Scalar::from_code(array.dtype, array.view.at({}).code()); });
}

}  // namespace

std::string_view to_text(nb::handle object, std::string_view name) {
  if (!PyUnicode_Check(object.ptr())) {
    fail(name, ": expected a string, got ", shown(object));
  }

  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (text == nullptr) {
    throw nb::python_error();
  }
  return {text, static_cast<size_t>(size)};
}

bool to_flag(nb::handle object, std::string_view name) {
  const Scalar value = to_scalar(object, name);
  return with_context(name, [&] { return value.as<bool>(); });
}

int64_t to_integer(nb::handle object, std::string_view name) {
  const nb::object integer = nb::steal(PyNumber_Index(object.ptr()));
  if (!integer.is_valid()) {
    PyErr_Clear();
    fail(name, ": expected an integer, got ", shown(object));
  }

  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (overflow != 0) {
    fail(name, ": ", shown(integer), " is too large for 64 bits");
  }
  return value;
}

int to_thread_count(nb::handle object, std::string_view name) {
  const int64_t count = to_integer(object, name);
  if (!std::in_range<int>(count)) {
    fail(name, ": ", count, " is no possible number of threads");
  }
  return static_cast<int>(count);
}

nb::list to_entries(nb::handle object) {
  return length_of(object) ? nb::list(object) : nb::list(nb::make_tuple(object));
}

Dims to_dims(nb::handle object, std::string_view name) {
  return to_list(object, name, to_integer);
}

Pads to_pads(nb::handle object, std::string_view name) {
  return to_list(object, name, to_padding);
}

Pads to_pairs(nb::handle object, int rank, std::string_view name) {
  if (PyDict_Check(object.ptr())) {
    return pairs_by_axis(object, rank, name);
  }

  const Pads entries = to_list(object, name, to_sides);
  if (entries.size() == 1) {
    return Pads::repeated(rank, entries[0]);
  }

  int numbers = 0;
  for (int index = 0; index < entries.size(); ++index) {
    numbers += length_of(item(object, index)) ? 0 : 1;
  }
  if (numbers == 0 && entries.size() == rank) {
    return entries;
  }
  if (numbers != 2 || entries.size() != 2) {
    fail(name, ": expected one (before, after) pair, or one for each of the ", rank, " axes; got ",
         shown(object));
  }

  const Padding pair = {entries[0].before, entries[1].before};
  if (rank > 1) {
    const std::string text = concatenate("(", pair.before, ", ", pair.after, ")");
    fail(name, ": ", shown(object),
         " pads every axis in NumPy and only the last in PyTorch; write [", text,
         "] for every axis, or {-1: ", text, "} for the last");
  }
  return Pads::repeated(rank, pair);
}

Scalar to_scalar(nb::handle object, std::string_view name) {
  if (PyBool_Check(object.ptr())) {
    return object.is(Py_True);
  }
  if (PyLong_Check(object.ptr())) {
    return integer_scalar(object, name);
  }
  if (PyFloat_Check(object.ptr())) {
    return PyFloat_AsDouble(object.ptr());
  }
  if (is_numpy_scalar(object)) {
    return only_element(with_context(name, [&] { return from_numpy(object); }), name);
  }
  if (is_dlpack_tensor(object)) {
    return only_element(to_array(object, name, FourBitTypes::as_bytes), name);
  }
  fail(name, ": expected a number, got ", shown(object));
}

}  // namespace stridewise::python

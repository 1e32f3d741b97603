// Small questions about Python objects.

#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace stridewise::python {

namespace nb = nanobind;

inline std::string class_name(nb::handle object) {
  return nb::inst_name(object).c_str();
}

/// Python's `str(object)`.
inline std::string text_of(nb::handle object) {
  return nb::str(object).c_str();
}

/// Takes over what a function of the C API returned, or throws the error that it raised.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) {
    throw nb::python_error();
  }
  return nb::steal(result);
}

/// The module if the program has imported it, and otherwise None. Nobody can hold a tensor of a
/// package that is not loaded, so there is never a reason to pay for loading one.
inline nb::object loaded_module(const char* name) {
  PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), name);
  return module == nullptr ? nb::none() : nb::borrow(module);
}

}  // namespace stridewise::python

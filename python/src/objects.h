// Small questions about Python objects, and small ways to make them.

#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

#include "stridewise/explain.h"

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

/// Text from a file, which need not be valid UTF-8.
inline nb::object lenient_text(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

template <class Numbers>
nb::tuple tuple_of(const Numbers& numbers) {
  nb::list list;
  for (const auto number : numbers) {
    list.append(number);
  }
  return nb::tuple(list);
}

inline nb::tuple forms_of(const Explanation& explanation) {
  return nb::make_tuple(lenient_text(explanation.text), lenient_text(explanation.json),
                        lenient_text(explanation.svg));
}

/// The module if the program has imported it, and otherwise None. Nobody can hold a tensor of a
/// package that is not loaded, so there is never a reason to pay for loading one.
inline nb::object loaded_module(const char* name) {
  return nb::borrow<nb::dict>(PyImport_GetModuleDict()).get(name, nb::none());
}

/// Whether `object` is of a class in `module`, which may be None.
inline bool is_instance_of(nb::handle object, nb::handle module, const char* name) {
  const nb::object type = nb::getattr(module, name, nb::none());
  return type.is_type() && nb::isinstance(object, type);
}

}  // namespace stridewise::python

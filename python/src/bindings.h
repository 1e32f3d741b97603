// Each operator's file adds its functions and classes to the module.
//
// They take every argument as a plain object. nanobind's own conversions would answer a mistake
// with a list of signatures, where these name the argument and what is wrong with it.

#pragma once

#include <nanobind/nanobind.h>

namespace stridewise::python {

void bind_pad(nanobind::module_& module);
void bind_backward(nanobind::module_& module);
void bind_conv(nanobind::module_& module);
void bind_correlate(nanobind::module_& module);
void bind_explain(nanobind::module_& module);
void bind_model(nanobind::module_& module);
void bind_training(nanobind::module_& module);
void bind_watch(nanobind::module_& module);

}  // namespace stridewise::python

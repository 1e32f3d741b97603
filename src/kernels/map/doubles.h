// Conversions and functions of float64, for contiguous arrays. In a conversion the other type is
// bool, an integer of 8 to 64 bits or float32, and its array needs no alignment.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch.h"
#include "kernels/map/map.h"
#include "stridewise/activation.h"
#include "stridewise/dtype.h"

namespace stridewise::kernels {

struct DoubleMapKernels {
  template <Isa>
  static const DoubleMapKernels& compiled_for();

  void (*widen)(DType dtype, const std::byte* source, double* destination, int64_t count);

  /// As a C cast does on x86-64, but on every processor. An integer drops the fraction, and wraps
  /// round if it does not fit. That goes through int32, or int64 for uint32 and int64, and a number
  /// that even this cannot hold becomes its lowest. A bool is whether the uint8 is other than 0.
  void (*cast)(DType dtype, const double* source, std::byte* destination, int64_t count);

  /// In place, with the results of `ActivationKernels::evaluate`.
  void (*activate)(const Activation& activation, double* values, int64_t count);

  // The C library's are slow. Its other functions keep up with what rivals have.
  MapKernel tanh;
  MapKernel floor;
  MapKernel ceil;
  MapKernel round;
};

}  // namespace stridewise::kernels

// Makes a map's kernel of a function of vectors. Only kernel sources may include this.

#pragma once

#include "kernels/map/map.h"
#include "kernels/simd/float_vectors.h"

namespace stridewise::kernels {
namespace {

struct Constants {
  Floats alpha;
  Floats beta;
  Floats gamma;
};

template <auto Function, int... Input>
void map_rows(const MapRows& rows) {
  const float* const inputs[] = {static_cast<const float*>(rows.inputs[Input])...};
  auto* const output = static_cast<float*>(rows.output);
  const Constants constants = {splat(rows.constants.alpha), splat(rows.constants.beta),
                               splat(rows.constants.gamma)};

  for_each_vector(rows.count, [&](auto place) STRIDEWISE_INLINE {
    if constexpr (requires { Function(place.load(floats, inputs[Input])...); }) {
      place.store(Function(place.load(floats, inputs[Input])...), floats, output);
    } else {
      place.store(Function(place.load(floats, inputs[Input])..., constants), floats, output);
    }
  });
}

template <auto Function>
inline constexpr MapKernel unary = map_rows<Function, 0>;

template <auto Function>
inline constexpr MapKernel binary = map_rows<Function, 0, 1>;

template <auto Function>
inline constexpr MapKernel ternary = map_rows<Function, 0, 1, 2>;

}  // namespace
}  // namespace stridewise::kernels

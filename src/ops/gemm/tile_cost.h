// What products on AMX are likely to cost.

#pragma once

#include "runtime/machine.h"

namespace stridewise {

/// For so many tiles of lines, vectors of columns and steps. Each product of two tiles takes a
/// cycle per row, and waits a little for operands that the first level cannot hold.
inline double tile_cycles(const Rates& rates, double tiles, double vectors, double steps) {
  constexpr double rows = 16;
  return tiles * vectors *
         (steps * (rows + 256 * rates.cached_byte) + rows * rates.vector_operation);
}

}  // namespace stridewise

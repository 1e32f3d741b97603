// The instructions that multiply bytes and add them up in int32. They are an extension of an
// instruction set, and not a step on the ladder: some processors have them for AVX-512 alone, and
// some for AVX2 alone.

#pragma once

#include "runtime/isa.h"

namespace stridewise {

/// Whether this processor has VNNI or Arm's dot products for the vectors of a set that it supports.
bool has_dot_products(Isa isa);

/// The same for the instruction that adds two products of bfloat16 to a float32.
bool has_bfloat16_products(Isa isa);

/// The same for AMX, which multiplies whole tiles of bytes or bfloat16. The first call asks the
/// system for the use of their registers.
bool has_tile_products(Isa isa);

/// The same for VBMI, which looks bytes up in a table of 128.
bool has_byte_permutes(Isa isa);

}  // namespace stridewise

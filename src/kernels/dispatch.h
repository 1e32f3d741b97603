// Kernels come in families. A family's header declares a table of function pointers, and its source
// file, compiled once per instruction set, fills that table in `compiled_for`.
//
// Kernels take pointers and sizes. They never allocate or start threads, check their preconditions
// only in debug builds, and touch no memory beyond the first and last elements that they are given.

#pragma once

#include "runtime/isa.h"

namespace stridewise::kernels {

template <class Table>
const Table& table(Isa isa = active_isa()) {
#if defined(__x86_64__)
  switch (isa) {
    case Isa::avx512:
      return Table::template compiled_for<Isa::avx512>();
    case Isa::avx2:
      return Table::template compiled_for<Isa::avx2>();
    case Isa::sse4:
      break;
  }
  return Table::template compiled_for<Isa::sse4>();
#else
  static_cast<void>(isa);
  return Table::template compiled_for<Isa::neon>();
#endif
}

}  // namespace stridewise::kernels

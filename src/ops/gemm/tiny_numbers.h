// `vdpbf16ps` takes subnormal inputs, products and sums for zeros. Only a *tiny* number, one below
// 2^-55 that is not zero, can lead to any: products of larger ones are multiples of 2^-124, and so
// are their sums.

#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/isa.h"
#include "stridewise/view.h"

namespace stridewise {

/// Among `count` adjacent elements of bfloat16.
bool has_tiny_numbers(const std::byte* elements, int64_t count, Isa isa);

/// The same for constant weights, to be kept with their packed forms.
struct Tininess {
  struct Format {
    Isa isa;
    bool operator==(const Format&) const = default;
  };

  Tininess(const View& weights, Format format);

  bool holds;
};

}  // namespace stridewise

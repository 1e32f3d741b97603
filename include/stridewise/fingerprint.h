#pragma once

#include <cstdint>
#include <span>

#include "stridewise/export.h"
#include "stridewise/view.h"

namespace stridewise {

/// A hash of the bytes that the views span, at the speed of memory. It tells whether weights have
/// changed since a `Conv` or a `Model` copied them. It is no defence against a forger, and differs
/// between instruction sets and releases.
STRIDEWISE_API uint64_t fingerprint(std::span<const View> views);

}  // namespace stridewise

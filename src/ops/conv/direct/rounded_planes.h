// A network's first layer in bfloat16. Its few channels come as planes, and their number is odd.
//
// Interleaving those is slow, and a channel of zeros would waste a quarter of the products. So the
// words that the kernel multiplies lie in planes too, and the last channel pairs with itself. For
// channels r, g and b under a row of three taps:
//
//     plane of words    at pixel i       taps that read it
//           0           r[i]  g[i]          0, 1 and 2
//           1           b[i]  b[i + 1]      0, which serves 1 too
//           2           b[i]  0             2
//
// The last plane spares a weight of zero from meeting an input outside the window, which could be
// infinite.

#pragma once

#include "ops/conv/algorithm.h"

namespace stridewise {

extern const ConvAlgorithm rounded_planes;

}  // namespace stridewise

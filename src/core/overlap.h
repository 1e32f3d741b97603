// Whether views share memory. Views that merely interleave, such as two channels of one image, do
// not. The question is NP-hard in general, so contrived strides that exhaust a fixed search budget
// count as overlapping.

#pragma once

#include "stridewise/view.h"

namespace stridewise {

/// Whether two indices of `view` name the same element.
bool overlaps_itself(const View& view);

/// Whether any bit belongs to an element of both.
bool overlap(const View& first, const View& second);

}  // namespace stridewise

// Whether views share memory. Views that merely interleave, such as two channels of one image, do
// not. The question is NP-hard in general, so contrived strides that exhaust a fixed search budget
// count as overlapping.

#pragma once

#include <optional>
#include <span>
#include <utility>

#include "stridewise/view.h"

namespace stridewise {

/// Whether two indices of `view` name the same element.
bool overlaps_itself(const View& view);

/// Whether any bit belongs to an element of both.
bool overlap(const View& first, const View& second);

/// The positions of two views that overlap, the lower first, if there are any. Those before
/// `first_written` are only read, and may overlap each other. Unlike trying every pair, this takes
/// time in proportion to the number of views, or at worst to their elements.
std::optional<std::pair<size_t, size_t>> find_overlap(std::span<const View* const> views,
                                                      size_t first_written);

}  // namespace stridewise

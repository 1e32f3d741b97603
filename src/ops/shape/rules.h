// The shapes that come of rearranging a tensor. Each rule checks its arguments, and axes may count
// from the end.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "stridewise/padding.h"
#include "stridewise/view.h"

namespace stridewise {

/// Counts each axis from the start, and throws if one is named twice.
Dims distinct_axes(const Dims& axes, int rank);

/// 0, 1, ... `rank - 1`.
Dims all_axes(int rank);

/// 0, 2, 3, ... `rank - 1`, 1: the axes of a channels-last tensor, outermost in memory first.
Dims channels_last_order(int rank);

/// All axes in order, but for `axis`, which comes last.
Dims order_with_last(int axis, int rank);

/// Drops `count` entries, starting at `first`.
Dims without_axes(const Dims& dims, int first, int count);

/// Entry `i` of the result is entry `order[i]` of `list`.
Dims permuted(const Dims& list, const Dims& order);

/// The order that undoes `order`.
Dims inverse_order(const Dims& order);

/// One size may be -1. A size of 0 stands for the input's on that axis, unless `allow_zero` is set.
Dims reshaped_shape(const Dims& shape, const Dims& requested, bool allow_zero);

/// A matrix whose rows are the axes before `axis`, which may equal the rank.
Dims flattened_shape(const Dims& shape, int64_t axis);

/// Drops these axes, or every axis of size 1 if none is named.
Dims squeezed_shape(const Dims& shape, const Dims& axes);

/// Adds axes of size 1 at these places in the result.
Dims unsqueezed_shape(const Dims& shape, const Dims& axes);

/// Pads or crops that give these axes those sizes. An odd element comes or goes at the end.
Pads centring_pads(const Dims& shape, const Dims& axes, const Dims& sizes);

/// The pieces of these sizes, which must cover an axis of `size` elements.
std::vector<Slice> split_by_sizes(int64_t size, std::span<const int64_t> sizes);

/// `count` equal pieces, of which the last may be smaller.
std::vector<Slice> split_evenly(int64_t size, int64_t count);

}  // namespace stridewise

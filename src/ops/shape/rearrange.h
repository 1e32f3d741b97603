// Rearrangements that no strides can express, as copies on the pad engine. They take every element
// type. Each has a rule that checks the arguments and gives the output's shape, and a function that
// writes an output of that shape without allocating.

#pragma once

#include <cstdint>
#include <span>

#include "ops/tensor_spec.h"

namespace stridewise {

/// `element` has the type of `out`.
void fill_into(const MutableView& out, const Scalar& element);

/// The two types have the same size.
void copy_bits_into(const MutableView& out, const View& x);

Dims concatenated_shape(std::span<const TensorSpec> parts, int axis);

/// A part either lies in its place in `out` already, or overlaps nothing that is written.
void concatenate_into(const MutableView& out, std::span<const View> parts, int axis);

Dims tiled_shape(const Dims& shape, const Dims& repeats);
void tile_into(const MutableView& out, const View& x);

/// How square blocks of pixels are stored in the channels of an `[N, C, H, W]` tensor.
struct PixelBlocks {
  int64_t size = 1;

  /// Whether each channel's block lies in adjacent channels, as in PyTorch's pixel shuffle.
  bool channel_major = false;
};

Dims depth_to_space_shape(const Dims& shape, const PixelBlocks& blocks);
void depth_to_space_into(const MutableView& out, const View& x, const PixelBlocks& blocks);

Dims space_to_depth_shape(const Dims& shape, const PixelBlocks& blocks);
void space_to_depth_into(const MutableView& out, const View& x, const PixelBlocks& blocks);

}  // namespace stridewise

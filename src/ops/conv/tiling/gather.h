// Presents a block's input to the kernels, which know nothing of borders.
//
// A block that lies inside a well laid-out input is read where it is. Any other is first gathered
// into scratch by the pad engine, borders and all. Only positions that some tap reads are gathered,
// each once, so huge strides, dilations and pads cost nothing. Elements narrower than float32 are
// then widened in one sweep, while they are still in cache.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ops/conv/problem.h"
#include "ops/conv/tiling/blocks.h"

namespace stridewise {

/// Evenly spaced positions that serve one or more taps, stored side by side.
struct Stretch {
  int64_t position;  // Of its first, counted from the block's.
  int64_t length;    // In a full block.
  int64_t slot;      // Where it starts along the gathered axis.
};

struct GatheredAxis {
  /// A block's outputs are `output_spacing` apart.
  GatheredAxis(const PixelAxis& pixel_axis, int64_t block_extent, bool outputs_adjacent,
               int64_t output_spacing = 1);

  PixelAxis source;
  int64_t extent;
  int64_t spacing;           // Between a stretch's positions.
  int64_t slots_per_output;  // How far the window moves along the gathered axis.
  int64_t slots = 0;
  int64_t stride = 0;  // In scratch, in elements.
  std::vector<Stretch> stretches;
  std::vector<int64_t> tap_slots;
};

/// Channels on their way to scratch. Fill follows them, up to `padded_count`.
struct GatheredChannels {
  int64_t count;
  int64_t padded_count;
  int64_t source_stride;
  int64_t stride;  // In scratch, in elements.
};

/// Copies what a block reads to scratch, borders and all, and converts nothing. `x` is the first
/// channel's first element, and `fill` an element of the input's type.
void gather_block(std::span<const GatheredAxis> axes, const GatheredChannels& channels,
                  const Block& block, const Scalar& fill, Isa isa, const std::byte* x,
                  std::byte* scratch);

/// A block's input as `kernels::GemmPanel` takes it.
struct BlockInput {
  const float* data;
  const int64_t* line_offsets;
  const int64_t* depth_offsets;
  bool is_depth_contiguous;
};

class InputGather {
 public:
  /// For blocks of `extents` outputs, and up to `channels` channels at a time. If the outputs are
  /// `spacing` apart along each axis, no block is read in place.
  InputGather(const ConvProblem& problem, const Dims& extents, int64_t channels, Lanes lanes,
              int64_t lane_count, const Dims& spacing = {});

  /// About how many pixels of input a block of `extents` outputs needs.
  static double input_pixels(const ConvProblem& problem, const Dims& extents);

  /// Whether blocks that have no border need not be gathered.
  static bool reads_in_place(const ConvProblem& problem, const Dims& extents, Lanes lanes);

  /// Whether planes are interleaved on their way to scratch although the kernel could read them.
  static bool transposes(const ConvProblem& problem, Lanes lanes);

  /// Whether vectors of pixels go to the tall kernel, which fetches them while it multiplies.
  static bool streams(const ConvProblem& problem);

  /// Whether vectors of pixels are copied so that each load of them is aligned.
  static bool aligns(const ConvProblem& problem);

  int64_t scratch_floats() const;

  // Where things lie in scratch, in floats.
  int64_t offset(int axis, int64_t output, int64_t tap) const;
  int64_t channel_stride() const { return scratch_channel_stride_; }

  void gather(const std::byte* x, const Block& block, int64_t first_channel, int64_t channels,
              float* scratch) const;

  /// What `gather` has left in `scratch`.
  BlockInput gathered(const float* scratch) const;

  /// Gathers only if it must.
  BlockInput open(const std::byte* x, const Block& block, int64_t first_channel, int64_t channels,
                  float* scratch) const;

 private:
  struct Offsets {
    std::vector<int64_t> lines;
    std::vector<int64_t> depth;
    bool is_depth_contiguous = false;
  };

  void lay_out_scratch(int64_t channels, bool interleaved);
  Offsets offsets(int64_t channels, bool in_place) const;

  const std::byte* find_in_place(const std::byte* x, const Block& block) const;
  Block with_whole_vectors(Block block) const;

  Lanes lanes_;
  int64_t lane_count_;
  Isa isa_;
  DType dtype_;
  int64_t element_bytes_;
  int64_t channel_granule_;
  int64_t input_channel_stride_;
  Scalar fill_;

  std::vector<GatheredAxis> axes_;
  int64_t scratch_channel_stride_ = 1;
  int64_t scratch_elements_ = 0;
  Offsets gathered_;
  Offsets in_place_;  // Empty if no block is read in place.
};

}  // namespace stridewise

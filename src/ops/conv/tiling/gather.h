// Stages a block's input for the kernels, which know nothing of borders or of the tensor's layout.
//
// The pad engine gathers the block into scratch, borders and all. Only positions that some tap
// reads are gathered, each once, so huge strides, dilations and pads cost nothing. The elements
// then take the kernel's type in one sweep, while they are still in cache.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ops/conv/problem.h"
#include "ops/conv/tiling/blocks.h"
#include "ops/conv/tiling/schedule.h"
#include "ops/gemm/operand_types.h"

namespace stridewise {

/// Whether windows that are `step` apart leave no gaps. Such an axis is gathered in plain order,
/// unless the format asks for a `pixel_step` of 1.
bool reads_every_position(const Axis& axis, int64_t step);

/// How a kernel wants its input. It may read a few vectors past the end.
struct InputFormat {
  DType dtype = DType::float32;

  /// Whether each channel is a plane. If not, channels are interleaved.
  bool is_planar = false;

  // The kernel loads so many at a time.
  int64_t channel_granule = 1;
  int64_t row_granule = 1;

  /// How far apart the windows of a row's outputs must lie, or 0 if that does not matter. It is 1,
  /// or else the stride of windows that leave no gaps.
  int64_t pixel_step = 0;

  /// Whether the kernel takes a whole plane as one long row.
  bool joins_rows = false;

  /// Whether it loads the same channels of many pixels at once.
  bool loads_many_pixels = false;
};

/// The tables of a `LeftOperand`. The depth runs `[channel][tap]`.
struct WindowOffsets {
  OffsetTable lines;
  OffsetTable depth;
  bool is_depth_contiguous = false;
};

class InputGather {
 public:
  /// For blocks of `extents` outputs, and up to `channels` channels at a time. The outputs may be
  /// `spacing` apart along each axis.
  InputGather(const ConvProblem& problem, const InputFormat& format, const Dims& extents,
              int64_t channels, const Dims& spacing = {});

  /// About how many pixels of input a block of `extents` outputs needs.
  static double input_pixels(const ConvProblem& problem, const Dims& extents);

  /// About how many tiles of so many evenly spaced `lines` cover such a block.
  static int64_t tiles_of(const ConvProblem& problem, const Dims& extents, int64_t lines);

  /// Of one call to `gather`.
  static TaskCost cost(const ConvProblem& problem, const InputFormat& format, const Dims& extents,
                       int64_t channels);

  /// A whole number of cache lines.
  int64_t scratch_bytes() const;

  /// The result starts where `scratch` does.
  void gather(const std::byte* x, const Block& block, int64_t first_channel, int64_t channels,
              std::byte* scratch) const;

  /// Of the gathered elements.
  int32_t zero_point() const { return conversion_.remaining_zero_point(); }

  // Where things lie in scratch, in elements.

  /// For `[outputs along each pixel axis..., channel]`.
  Dims strides() const;
  int64_t tap_offset(int axis, int64_t tap) const;
  std::vector<int64_t> tap_offsets() const;

  /// For a floating-point kernel, in its words. They lead into scratch, or else into the input.
  /// With longer steps, the depth runs `[step's channels][tap][word]`.
  WindowOffsets window_offsets(bool in_place, int64_t step_words = 1) const;

  /// Where a block's input starts in the tensor, or null if the block crosses a border.
  const std::byte* find_in_place(const std::byte* x, const Block& block,
                                 int64_t first_channel) const;

 private:
  // Evenly spaced positions that serve one or more taps, stored side by side.
  struct Stretch {
    int64_t position;  // Of its first, counted from the block's.
    int64_t length;    // In a full block.
    int64_t slot;      // Where it starts along the gathered axis.
  };

  struct GatheredAxis {
    GatheredAxis(const PixelAxis& pixel_axis, int64_t block_extent, bool outputs_adjacent,
                 int64_t output_spacing);

    PixelAxis source;
    int64_t extent;
    int64_t spacing;           // Between a stretch's positions.
    int64_t slots_per_output;  // How far the window moves along the gathered axis.
    int64_t slots = 0;
    int64_t stride = 0;  // In scratch, in elements.
    std::vector<Stretch> stretches;
    std::vector<int64_t> tap_slots;
  };

  int64_t pixel_pitch() const;
  void lay_out_scratch();
  int64_t room() const;
  Block with_whole_vectors(Block block) const;
  void copy_block(const std::byte* x, const Block& block, int64_t channels,
                  std::byte* destination) const;

  InputFormat format_;
  OperandConversion conversion_;
  Isa isa_;
  Scalar fill_;
  int64_t element_bytes_;  // In the input.
  int64_t input_channel_stride_;
  int64_t most_channels_;

  std::vector<GatheredAxis> axes_;
  int64_t channel_stride_ = 1;
  int64_t elements_ = 0;
};

}  // namespace stridewise

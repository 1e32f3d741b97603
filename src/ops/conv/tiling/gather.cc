#include "ops/conv/tiling/gather.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "kernels/copy/copy.h"
#include "kernels/gemm/float.h"
#include "kernels/map/convert.h"
#include "ops/pad/window.h"

namespace stridewise {
namespace {

// Planes a multiple of this stride apart share a few sets of the cache. With more of them than it
// has ways, reading them in step evicts what is still needed.
constexpr int64_t most_planes_read_in_place = 8;
constexpr int64_t crowding_stride = 256;

}  // namespace

// Tap `t` of output `o` reads position `o * stride + t * dilation`. Taps whose offsets agree modulo
// the stride therefore read one evenly spaced sequence, at different shifts, and gathering each
// such sequence on its own turns any stride into 1. Where every position is read anyway and the
// kernel can step over them, plain order is cheaper to copy.
GatheredAxis::GatheredAxis(const PixelAxis& pixel_axis, int64_t block_extent, bool outputs_adjacent,
                           int64_t output_spacing)
    : source(pixel_axis), extent(block_extent), tap_slots(pixel_axis.axis.kernel) {
  const Axis& axis = source.axis;
  const int64_t step = axis.stride * output_spacing;
  const bool reads_every_position = axis.dilation == 1 && step <= axis.kernel;
  spacing = reads_every_position && !outputs_adjacent ? 1 : step;
  slots_per_output = step / spacing;

  const int64_t slots_per_tap = (extent - 1) * slots_per_output + 1;
  const int64_t sequences = std::min(axis.kernel, spacing / std::gcd(spacing, axis.dilation));
  for (int64_t sequence = 0; sequence < sequences; ++sequence) {
    for (int64_t tap = sequence; tap < axis.kernel; tap += sequences) {
      const int64_t position = axis.position(0, tap);
      if (tap == sequence ||
          (position - stretches.back().position) / spacing > stretches.back().length) {
        stretches.push_back({position, 0, slots});
      }

      Stretch& stretch = stretches.back();
      const int64_t shift = (position - stretch.position) / spacing;
      tap_slots[tap] = stretch.slot + shift;
      stretch.length = shift + slots_per_tap;
      slots = stretch.slot + stretch.length;
    }
  }
}

InputGather::InputGather(const ConvProblem& problem, const Dims& extents, int64_t channels,
                         Lanes lanes, int64_t lane_count, const Dims& spacing)
    : lanes_(lanes),
      lane_count_(lane_count),
      isa_(problem.isa),
      dtype_(problem.input_dtype),
      element_bytes_(element_bytes(dtype_)),
      channel_granule_(lanes == Lanes::channels ? lane_count : 1),
      input_channel_stride_(problem.channel_strides.input),
      fill_(problem.fill) {
  const int rank = problem.axes.size();
  axes_.reserve(rank);
  for (int axis = 0; axis < rank; ++axis) {
    axes_.emplace_back(problem.axes[axis], extents[axis],
                       lanes == Lanes::pixels && axis == rank - 1,
                       spacing.empty() ? 1 : spacing[axis]);
  }

  const bool interleaved = channel_granule_ > 1 || transposes(problem, lanes) ||
                           (lanes == Lanes::filters && problem.has_interleaved_input());
  lay_out_scratch(round_up(channels, channel_granule_), interleaved);

  gathered_ = offsets(channels, false);
  if (spacing.empty() && reads_in_place(problem, extents, lanes)) {
    in_place_ = offsets(channels, true);
  }
}

// The floats come first, and after them any narrow elements that they are made from.
int64_t InputGather::scratch_floats() const {
  const int64_t narrow_bytes = dtype_ == DType::float32 ? 0 : scratch_elements_ * element_bytes_;
  return scratch_elements_ + divide_up(narrow_bytes, float_bytes);
}

double InputGather::input_pixels(const ConvProblem& problem, const Dims& extents) {
  double pixels = 1;
  for (int number = 0; number < extents.size(); ++number) {
    const Axis& axis = problem.axes[number].axis;
    const auto outputs = static_cast<double>(extents[number]);
    const double covered =
        (outputs - 1) * static_cast<double>(axis.stride) + static_cast<double>(axis.span());
    pixels *= std::min(covered, outputs * static_cast<double>(axis.kernel));
  }
  return pixels;
}

void InputGather::lay_out_scratch(int64_t channels, bool interleaved) {
  Dims shape;
  for (const GatheredAxis& axis : axes_) {
    shape.push_back(axis.slots);
  }
  shape.push_back(interleaved ? channels : 1);

  const Dims strides = dense_strides(shape);
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    axes_[axis].stride = strides[static_cast<int>(axis)];
  }

  scratch_elements_ = element_count(shape);
  if (!interleaved) {
    scratch_channel_stride_ = odd_cache_lines(scratch_elements_);
    scratch_elements_ = element_count({channels, scratch_channel_stride_});
  }
}

// Single floats can be broadcast from any layout, but from planes each step of a tile touches
// another cache line. Interleaving them pays once enough products read the result.
bool InputGather::transposes(const ConvProblem& problem, Lanes lanes) {
  return lanes == Lanes::filters && !problem.has_interleaved_input() && problem.channels >= 32 &&
         problem.filters * problem.taps() >= 128;
}

// With few filters, a copy of the input would take about as long as the products.
bool InputGather::streams(const ConvProblem& problem) {
  const auto& tall = kernels::table<kernels::GemmKernels>(problem.isa).tall_across_pixels;
  return tall.run != nullptr && problem.taps() == 1 && problem.filters <= 2 * tall.max_filters;
}

// In place, most vectors straddle two cache lines, and every panel of filters pays for that again.
bool InputGather::aligns(const ConvProblem& problem) {
  return problem.taps() == 1 && problem.filters >= 16 && !streams(problem);
}

bool InputGather::reads_in_place(const ConvProblem& problem, const Dims& extents, Lanes lanes) {
  if (problem.input_dtype != DType::float32 || lanes == Lanes::channels ||
      transposes(problem, lanes)) {
    return false;
  }
  for (int number = 0; number < extents.size(); ++number) {
    const Axis& axis = problem.axes[number].axis;
    if (Wide{extents[number] - 1} * axis.stride + axis.span() > axis.size) {
      return false;
    }
  }

  const PixelAxis& last = problem.axes.back();
  if (lanes == Lanes::pixels) {
    return last.strides.input == 1 && last.axis.stride == 1 && !aligns(problem);
  }
  return problem.has_interleaved_input() || problem.channels <= most_planes_read_in_place ||
         problem.channel_strides.input % crowding_stride != 0;
}

int64_t InputGather::offset(int axis, int64_t output, int64_t tap) const {
  const GatheredAxis& along = axes_[axis];
  return (output * along.slots_per_output + along.tap_slots[tap]) * along.stride;
}

InputGather::Offsets InputGather::offsets(int64_t channels, bool in_place) const {
  const int64_t channel_stride = in_place ? input_channel_stride_ : scratch_channel_stride_;
  Offsets tables{.lines = {0}, .depth = offset_table(channels, channel_stride, 1)};

  for (int axis = 0; axis < std::ssize(axes_); ++axis) {
    const PixelAxis& source = axes_[axis].source;
    const auto place = [&](int64_t output, int64_t tap) {
      return in_place ? source.axis.position(output, tap) * source.strides.input
                      : offset(axis, output, tap);
    };
    refine(tables.depth, source.axis.kernel, [&](int64_t tap) { return place(0, tap); });
    if (lanes_ != Lanes::pixels || axis + 1 < std::ssize(axes_)) {
      refine(tables.lines, axes_[axis].extent, [&](int64_t output) { return place(output, 0); });
    }
  }

  const auto has_gap = [](int64_t first, int64_t second) { return second != first + 1; };
  tables.is_depth_contiguous =
      std::ranges::adjacent_find(tables.depth, has_gap) == tables.depth.end();
  return tables;
}

// Spare lanes get real values too, since stale bytes could be slow subnormals.
Block InputGather::with_whole_vectors(Block block) const {
  if (lanes_ == Lanes::pixels) {
    block.count.back() = round_up(block.count.back(), lane_count_);
  }
  return block;
}

BlockInput InputGather::open(const std::byte* x, const Block& block, int64_t first_channel,
                             int64_t channels, float* scratch) const {
  if (const std::byte* first = find_in_place(x, with_whole_vectors(block))) {
    return {reinterpret_cast<const float*>(first) + first_channel * input_channel_stride_,
            in_place_.lines.data(), in_place_.depth.data(), in_place_.is_depth_contiguous};
  }
  gather(x, block, first_channel, channels, scratch);
  return gathered(scratch);
}

BlockInput InputGather::gathered(const float* scratch) const {
  return {scratch, gathered_.lines.data(), gathered_.depth.data(), gathered_.is_depth_contiguous};
}

void InputGather::gather(const std::byte* x, const Block& block, int64_t first_channel,
                         int64_t channels, float* scratch) const {
  const bool is_narrow = dtype_ != DType::float32;
  auto* copied = reinterpret_cast<std::byte*>(is_narrow ? scratch + scratch_elements_ : scratch);
  gather_block(axes_,
               {channels, round_up(channels, channel_granule_), input_channel_stride_,
                scratch_channel_stride_},
               with_whole_vectors(block), fill_, isa_,
               x + first_channel * input_channel_stride_ * element_bytes_, copied);
  if (is_narrow) {
    kernels::table<kernels::ConvertKernels>(isa_).widen(dtype_, copied, scratch, scratch_elements_);
  }
}

// The block's first input element, or null if the block has to be gathered.
const std::byte* InputGather::find_in_place(const std::byte* x, const Block& block) const {
  if (in_place_.lines.empty() || !is_float_aligned(x)) {
    return nullptr;
  }

  for (int number = 0; number < block.start.size(); ++number) {
    const PixelAxis& source = axes_[number].source;
    const int64_t length =
        source.axis.position(block.count[number] - 1, source.axis.kernel - 1) + 1;
    const Run run = source.axis.run(source.axis.position(block.start[number], 0), length);
    if (run.is_fill || run.count < length || (length > 1 && run.step != 1)) {
      return nullptr;
    }
    x += run.index * source.strides.input * element_bytes_;
  }
  return x;
}

void gather_block(std::span<const GatheredAxis> axes, const GatheredChannels& channels,
                  const Block& block, const Scalar& fill, Isa isa, const std::byte* x,
                  std::byte* scratch) {
  const int64_t cell = element_bytes(fill.dtype());
  const uint64_t pattern = fill_pattern(fill);

  // The channels come last, so that each border is one box for all of them.
  const int rank = block.start.size();
  const Axis channel_axis{.size = channels.count,
                          .padding = {0, channels.padded_count - channels.count}};
  std::array<Strip, max_rank> strips;
  strips[rank] = {.axis = &channel_axis,
                  .start = 0,
                  .count = channel_axis.padded_size(),
                  .spacing = 1,
                  .source_stride = channels.source_stride * cell,
                  .destination_stride = channels.stride * cell};

  const auto& mover = kernels::table<kernels::CopyKernels>(isa);
  Dims stretch_counts;
  for (const GatheredAxis& gathered : axes) {
    stretch_counts.push_back(std::ssize(gathered.stretches));
  }

  for_each_index(stretch_counts, [&](const Dims& choice) {
    std::byte* destination = scratch;
    for (int number = 0; number < rank; ++number) {
      const GatheredAxis& gathered = axes[number];
      const Stretch& stretch = gathered.stretches[choice[number]];
      const int64_t missing_outputs = gathered.extent - block.count[number];
      strips[number] = {
          .axis = &gathered.source.axis,
          .start = gathered.source.axis.position(block.start[number], 0) + stretch.position,
          .count = stretch.length - missing_outputs * gathered.slots_per_output,
          .spacing = gathered.spacing,
          .source_stride = gathered.source.strides.input * cell,
          .destination_stride = gathered.stride * cell};
      destination += stretch.slot * gathered.stride * cell;
    }

    for_each_box(
        std::span(strips).first(rank + 1), cell,
        [&](const kernels::Box& box, int64_t from, int64_t to) {
          mover.copy(box, x + from, destination + to);
        },
        [&](const kernels::Box& box, int64_t to) { mover.fill(box, pattern, destination + to); });
  });
}

}  // namespace stridewise

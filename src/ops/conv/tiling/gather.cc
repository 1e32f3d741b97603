#include "ops/conv/tiling/gather.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "kernels/copy/copy.h"
#include "ops/conv/tiling/moves.h"
#include "ops/pad/window.h"

namespace stridewise {
namespace {

// The elements that a kernel may read past the end.
constexpr int64_t overhang = 3 * cache_line_bytes;

}  // namespace

bool reads_every_position(const Axis& axis, int64_t step) {
  return axis.dilation == 1 && step <= axis.kernel;
}

// Tap `t` of output `o` reads position `o * stride + t * dilation`. Taps whose offsets agree modulo
// the stride therefore read one evenly spaced sequence, at different shifts, and gathering each
// such sequence on its own turns any stride into 1. Where every position is read anyway and the
// kernel can step over them, plain order is cheaper to copy.
InputGather::GatheredAxis::GatheredAxis(const PixelAxis& pixel_axis, int64_t block_extent,
                                        bool outputs_adjacent, int64_t output_spacing)
    : source(pixel_axis), extent(block_extent), tap_slots(pixel_axis.axis.kernel) {
  const Axis& axis = source.axis;
  const int64_t step = axis.stride * output_spacing;
  spacing = reads_every_position(axis, step) && !outputs_adjacent ? 1 : step;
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

InputGather::InputGather(const ConvProblem& problem, const InputFormat& format, const Dims& extents,
                         int64_t channels, const Dims& spacing)
    : format_(format),
      conversion_{problem.input_dtype, format.dtype, problem.input_zero_point},
      isa_(problem.machine.isa),
      fill_(problem.fill),
      element_bytes_(element_bytes(problem.input_dtype)),
      input_channel_stride_(problem.channel_strides.input),
      most_channels_(channels) {
  const int rank = problem.axes.size();
  axes_.reserve(rank);
  for (int axis = 0; axis < rank; ++axis) {
    axes_.emplace_back(problem.axes[axis], extents[axis],
                       axis == rank - 1 ? format.pixel_step == 1 : format.joins_rows,
                       spacing.empty() ? 1 : spacing[axis]);
  }
  STRIDEWISE_DCHECK(format.pixel_step == 0 || format.pixel_step == axes_.back().slots_per_output);
  STRIDEWISE_DCHECK(extents.back() % format.row_granule == 0);
  lay_out_scratch();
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

// A tile runs on through the ends of rows, where a window starts at every pixel.
int64_t InputGather::tiles_of(const ConvProblem& problem, const Dims& extents, int64_t lines) {
  const Axis& last = problem.axes.back().axis;
  const int64_t rows = element_count(extents) / extents.back();
  const int64_t apart = rows * divide_up(extents.back(), lines);
  const int64_t border = last.kernel == 1 ? 0 : std::min(last.span() - 1, lines);
  return last.stride == 1 || last.kernel == 1
             ? std::min(apart, divide_up(rows * (extents.back() + border) - border, lines))
             : apart;
}

TaskCost InputGather::cost(const ConvProblem& problem, const InputFormat& format,
                           const Dims& extents, int64_t channels) {
  const Rates& rates = problem.machine.rates;
  const Axis& last = problem.axes.back().axis;
  const int64_t bytes = element_bytes(problem.input_dtype);
  const bool keeps_order = format.pixel_step != 1 && reads_every_position(last, last.stride);
  const int64_t step = keeps_order ? 1 : last.stride;
  const int64_t row = extents.back() * last.stride / step;
  const bool takes_whole_pixels = channels == problem.groups * problem.channels;

  double each = 0;
  if (!problem.has_interleaved_input()) {
    each = format.is_planar ? copy_cycles(rates, bytes, row, step)
                            : transposition_cycles(rates, bytes, row, channels, step);
  } else if (!format.is_planar) {
    const bool joins_pixels = takes_whole_pixels && channels % format.channel_granule == 0;
    each = copy_cycles(rates, bytes, joins_pixels ? row * channels : channels);
  } else {
    // Shuffles do not hide the fetching, which cuts across the order of memory. A few channels
    // share their cache lines with others, and each task fetches those again.
    const bool shares_lines = !takes_whole_pixels && channels * bytes < cache_line_bytes;
    each =
        transposition_cycles(rates, bytes, row, channels) +
        rates.fetched_byte * static_cast<double>(bytes) +
        (shares_lines ? rates.memory_byte * cache_line_bytes / static_cast<double>(channels) : 0);
  }

  const auto width = static_cast<double>(element_bytes(format.dtype));
  each += format.is_planar && last.is_padded() ? rates.vector_store / static_cast<double>(row) : 0;
  each += format.dtype != problem.input_dtype ? rates.cached_byte / 2 * width : 0;

  const double elements = input_pixels(problem, extents) * static_cast<double>(channels);
  return {rates.gather_call + elements * each, elements * width};
}

// Pixels that are a multiple of this apart share a few sets of the cache.
int64_t InputGather::pixel_pitch() const {
  constexpr int64_t crowding_bytes = 256;
  const int64_t channels = round_up(most_channels_, format_.channel_granule);
  const int64_t width = element_bytes(format_.dtype);
  const bool crowds = format_.loads_many_pixels && channels * width % crowding_bytes == 0;
  return channels + (crowds ? cache_line_bytes / width : 0);
}

void InputGather::lay_out_scratch() {
  Dims shape;
  for (const GatheredAxis& axis : axes_) {
    shape.push_back(axis.slots);
  }

  // In one long row, every row of the block must start on a step.
  shape.back() = round_up(shape.back(), format_.joins_rows ? format_.pixel_step : 1);
  shape.push_back(format_.is_planar ? 1 : pixel_pitch());

  const Dims strides = dense_strides(shape);
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    axes_[axis].stride = strides[static_cast<int>(axis)];
  }

  elements_ = element_count(shape);
  if (format_.is_planar) {
    channel_stride_ = format_.joins_rows ? elements_ : odd_cache_lines(elements_);
    elements_ = element_count({most_channels_, channel_stride_});
  }
}

int64_t InputGather::room() const {
  return round_up(elements_, cache_line_bytes) + overhang;
}

// The kernel's elements come first, and after them any others that they are made from.
int64_t InputGather::scratch_bytes() const {
  return room() *
         (element_bytes(format_.dtype) + (conversion_.changes_width() ? element_bytes_ : 0));
}

Dims InputGather::strides() const {
  Dims strides;
  for (const GatheredAxis& axis : axes_) {
    strides.push_back(axis.slots_per_output * axis.stride);
  }
  strides.push_back(channel_stride_);
  return strides;
}

int64_t InputGather::tap_offset(int axis, int64_t tap) const {
  return axes_[axis].tap_slots[tap] * axes_[axis].stride;
}

std::vector<int64_t> InputGather::tap_offsets() const {
  std::vector<int64_t> offsets = {0};
  for (int axis = 0; axis < std::ssize(axes_); ++axis) {
    refine(offsets, axes_[axis].source.axis.kernel,
           [&](int64_t tap) { return tap_offset(axis, tap); });
  }
  return offsets;
}

WindowOffsets InputGather::window_offsets(bool in_place, int64_t step_words) const {
  const int64_t per_word = float_bytes / (in_place ? element_bytes_ : element_bytes(format_.dtype));
  const int64_t channel_stride = in_place ? input_channel_stride_ : channel_stride_;
  STRIDEWISE_DCHECK((per_word == 1 && step_words == 1) || channel_stride == 1);
  const auto place = [&](int axis, int64_t output, int64_t tap) {
    const GatheredAxis& along = axes_[axis];
    return (in_place ? along.source.axis.position(output, tap) * along.source.strides.input
                     : output * along.slots_per_output * along.stride + tap_offset(axis, tap)) /
           per_word;
  };

  Dims extents;
  Dims strides;
  for (int axis = 0; axis < std::ssize(axes_); ++axis) {
    extents.push_back(axes_[axis].extent);
    strides.push_back(extents.back() > 1 ? place(axis, 1, 0) : 0);
  }
  // A kernel that loads vectors of pixels has a line for each row.
  const int rank = extents.size() - (format_.row_granule == 1 ? 0 : 1);

  const int64_t steps = divide_up(most_channels_, per_word * step_words);
  const auto has_one_tap = [](const GatheredAxis& along) { return along.source.axis.kernel == 1; };
  OffsetTable depth;
  if (std::ranges::all_of(axes_, has_one_tap)) {
    depth = even_offsets(steps * step_words, channel_stride);
  } else {
    std::vector<int64_t> window = {0};
    for (int axis = 0; axis < std::ssize(axes_); ++axis) {
      refine(window, axes_[axis].source.axis.kernel,
             [&](int64_t tap) { return place(axis, 0, tap); });
    }
    refine(window, step_words, [](int64_t word) { return word; });

    std::vector<int64_t> offsets = {0};
    refine(offsets, steps, [&](int64_t step) { return step * channel_stride * step_words; });
    refine(offsets, std::ssize(window), [&](int64_t entry) { return window[entry]; });
    depth = OffsetTable(std::move(offsets));
  }
  return {offset_table(extents, strides, rank), depth, depth.is_contiguous()};
}

Block InputGather::with_whole_vectors(Block block) const {
  block.count.back() = round_up(block.count.back(), format_.row_granule);
  return block;
}

const std::byte* InputGather::find_in_place(const std::byte* x, const Block& block,
                                            int64_t first_channel) const {
  const Dims counts = with_whole_vectors(block).count;
  for (int number = 0; number < counts.size(); ++number) {
    const PixelAxis& source = axes_[number].source;
    const int64_t length = source.axis.position(counts[number] - 1, source.axis.kernel - 1) + 1;
    const Run run = source.axis.run(source.axis.position(block.start[number], 0), length);
    if (run.is_fill || run.count < length || (length > 1 && run.step != 1)) {
      return nullptr;
    }
    x += run.index * source.strides.input * element_bytes_;
  }
  return x + first_channel * input_channel_stride_ * element_bytes_;
}

void InputGather::gather(const std::byte* x, const Block& block, int64_t first_channel,
                         int64_t channels, std::byte* scratch) const {
  STRIDEWISE_DCHECK(channels > 0 && channels <= most_channels_);
  std::byte* const copied =
      conversion_.changes_width() ? scratch + room() * element_bytes(format_.dtype) : scratch;
  copy_block(x + first_channel * input_channel_stride_ * element_bytes_, with_whole_vectors(block),
             channels, copied);
  conversion_.apply(copied, scratch, elements_, isa_);
}

void InputGather::copy_block(const std::byte* x, const Block& block, int64_t channels,
                             std::byte* destination) const {
  const int64_t cell = element_bytes_;
  const uint64_t pattern = fill_pattern(fill_);

  // Spare lanes of floats get real values too, since stale bytes could be slow subnormals.
  const int64_t filled =
      is_floating_point(format_.dtype) ? round_up(channels, format_.channel_granule) : channels;
  const Axis channel_axis{.size = channels, .padding = {0, filled - channels}};

  // The channels come last, so that each border is one box for all of them.
  const int rank = block.start.size();
  std::array<Strip, max_rank> strips;
  strips[rank] = {.axis = &channel_axis,
                  .start = 0,
                  .count = filled,
                  .spacing = 1,
                  .source_stride = input_channel_stride_ * cell,
                  .destination_stride = channel_stride_ * cell};

  const auto& mover = kernels::table<kernels::CopyKernels>(isa_);
  Dims stretch_counts;
  for (const GatheredAxis& gathered : axes_) {
    stretch_counts.push_back(std::ssize(gathered.stretches));
  }

  for_each_index(stretch_counts, [&](const Dims& choice) {
    std::byte* first = destination;
    for (int number = 0; number < rank; ++number) {
      const GatheredAxis& gathered = axes_[number];
      const Stretch& stretch = gathered.stretches[choice[number]];
      const int64_t missing_outputs = gathered.extent - block.count[number];
      strips[number] = {
          .axis = &gathered.source.axis,
          .start = gathered.source.axis.position(block.start[number], 0) + stretch.position,
          .count = stretch.length - missing_outputs * gathered.slots_per_output,
          .spacing = gathered.spacing,
          .source_stride = gathered.source.strides.input * cell,
          .destination_stride = gathered.stride * cell};
      first += stretch.slot * gathered.stride * cell;
    }

    for_each_box(
        std::span(strips).first(rank + 1), cell,
        [&](const kernels::Box& box, int64_t from, int64_t to) {
          mover.copy(box, x + from, first + to);
        },
        [&](const kernels::Box& box, int64_t to) { mover.fill(box, pattern, first + to); });
  });
}

}  // namespace stridewise

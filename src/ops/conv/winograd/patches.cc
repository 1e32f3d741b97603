#include "ops/conv/winograd/patches.h"

#include <array>
#include <cstring>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "kernels/copy/copy.h"
#include "kernels/map/convert.h"
#include "ops/pad/window.h"

namespace stridewise {
namespace {

using kernels::LineSweep;

// A patch has one tile on each outer axis, and adjacent outputs on the last.
Dims patch_spacing(const WinogradScheme& scheme) {
  Dims spacing;
  for (const WinogradAxis& axis : scheme) {
    spacing.push_back(axis.tiles.spacing);
  }
  spacing.back() = 1;
  return spacing;
}

}  // namespace

WinogradPatches::WinogradPatches(const ConvProblem& problem, const WinogradScheme& scheme,
                                 const WeightProfile& profile)
    : problem_(problem),
      scheme_(scheme),
      shape_(problem, scheme),
      kernels_(kernels::table<kernels::WinogradKernels>(problem.machine.isa)),
      store_(problem, Lanes::filters, patch_spacing(scheme)),
      guard_(problem, scheme, profile),
      last_(scheme.size() - 1),
      element_bytes_(element_bytes(problem.input_dtype)),
      fill_(fill_pattern(problem.fill)),
      patch_floats_(round_up(
          shape_.outer_points * scheme.back().inputs_of(shape_.patch_steps) * shape_.panel_width,
          floats_per_cache_line)) {
  while (!scheme[outermost_transformed_].is_transformed()) {
    ++outermost_transformed_;
  }
}

template <class Visit>
void WinogradPatches::for_each_patch(const TileBlock& block, const Visit& visit) const {
  const WinogradAxis& last = scheme_.back();
  for (int64_t done = 0; done < block.steps;) {
    const int64_t step = block.first_step + done;
    const int64_t left = std::min(block.steps - done, shape_.row_steps - step % shape_.row_steps);
    Patch patch = {.outputs = outputs_of_tile(scheme_, step * shape_.step_tiles),
                   .steps = even_piece(left, shape_.patch_steps),
                   .first_tile = done * shape_.step_tiles};
    patch.outputs.count[last_] =
        std::min(patch.steps * last.step_outputs(), last.tiles.count - patch.outputs.start[last_]);
    visit(patch);
    done += patch.steps;
  }
}

Dims WinogradPatches::patch_strides(int64_t positions, int64_t width) const {
  Dims strides = Dims::repeated(last_ + 2, 1);
  strides[last_] = width;
  for (int axis = last_; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * (axis == last_ ? positions : scheme_[axis].points());
  }
  return strides;
}

// Whether some output reads each of the patch's inputs.
bool WinogradPatches::is_whole(const Patch& patch) const {
  for (int number = 0; number <= last_; ++number) {
    const WinogradAxis& axis = scheme_[number];
    const int64_t outputs = number < last_ ? axis.tiles.length : patch.steps * axis.step_outputs();
    if (patch.outputs.count[number] < outputs ||
        axis.segments.pieces() * axis.segments.length > axis.segments.count) {
      return false;
    }
  }
  return true;
}

// The outermost transform can read the input where it lies if that has whole vectors of channels,
// and its lines cross no border. Borders along the other axes must be zero, which it would not
// change.
bool WinogradPatches::can_transform_on_the_way(const std::byte* x, const Patch& patch) const {
  const int number = outermost_transformed_;
  if (number == last_ || problem_.input_dtype != DType::float32 || !is_float_aligned(x) ||
      fill_ != 0 || problem_.channel_strides.input != 1 || shape_.depth != problem_.channels ||
      problem_.channels % shape_.lanes != 0) {
    return false;
  }

  const Axis& axis = problem_.axes[number].axis;
  const WinogradAxis& cut = scheme_[number];
  if (patch.outputs.count[number] < cut.tiles.length) {
    return false;
  }
  const Run run = axis.run(axis.position(patch.outputs.start[number], 0), cut.points(),
                           axis.stride * cut.tiles.spacing);
  return run.count == cut.points();
}

bool WinogradPatches::transform_input(const std::byte* x, int64_t group, const TileBlock& block,
                                      bool* refused, float* scratch) const {
  const int64_t lanes = shape_.lanes;
  const WinogradAxis& last = scheme_.back();
  const int64_t slab_stride = block.steps * shape_.step_tiles * lanes;
  const bool is_narrow = element_bytes_ < 4;
  auto* gathered = reinterpret_cast<std::byte*>(is_narrow ? scratch + patch_floats_ : scratch);
  float* const tallies = scratch + 2 * patch_floats_;
  x += group * problem_.channels * problem_.channel_strides.input * element_bytes_;

  bool accepts_any = false;
  for_each_patch(block, [&](const Patch& patch) {
    const int64_t positions = last.inputs_of(patch.steps);
    const int64_t pixels = shape_.outer_points * positions;
    const int64_t most_width = patch_floats_ / pixels / lanes * lanes;
    const bool on_the_way = can_transform_on_the_way(x, patch);
    const bool has_gaps = !is_whole(patch);

    guard_.clear(positions, tallies);
    if (on_the_way) {
      tally_in_place(x, patch, group, tallies);
    }

    for (int64_t first = 0; first < shape_.depth; first += most_width) {
      const int64_t end = std::min(first + most_width, shape_.depth);
      const int64_t width = round_up(end - first, lanes);
      const Dims strides = patch_strides(positions, width);

      // Whatever no output reads stays zero. A large value there would cost its tile accuracy.
      if (has_gaps || end - first < width) {
        std::memset(gathered, 0, pixels * width * element_bytes_);
      }
      gather(x, patch, first, end, strides, on_the_way, gathered);
      if (is_narrow) {
        kernels::table<kernels::ConvertKernels>(problem_.machine.isa)
            .widen(problem_.input_dtype, gathered, scratch, pixels * width);
      }
      if (!on_the_way) {
        tally_gathered(scratch, pixels, width, group, first, tallies);
      }

      // Neighbouring tiles share their overlap in the transforms along the outer axes.
      for (int axis = on_the_way ? outermost_transformed_ + 1 : 0; axis < last_; ++axis) {
        if (const int points = scheme_[axis].points(); points > 1) {
          const int64_t whole = points * strides[axis];
          kernels_.transform_input(points, LineSweep{scratch, strides[axis], scratch, strides[axis]}
                                               .over(strides[axis] / lanes, lanes, lanes)
                                               .over(pixels * width / whole, whole, whole));
        }
      }

      float* at_points = block.data + first / lanes * slab_stride + patch.first_tile * lanes;
      kernels_.transform_input(
          last.points(),
          LineSweep{scratch, shape_.step_tiles * width, at_points, block.point_stride}
              .over(shape_.step_tiles, width, lanes)
              .over(patch.steps, last.step_outputs() * width, shape_.step_tiles * lanes)
              .over(width / lanes, lanes, slab_stride)
              .over(shape_.outer_points, positions * width, last.points() * block.point_stride));
    }
    accepts_any |=
        guard_.judge(patch.outputs.count, patch.steps, tallies, refused + patch.first_tile);
  });
  return accepts_any;
}

// Depth runs `[segment][channel]`, so a range of it may need several segments' inputs.
template <class Take, class Fill>
void WinogradPatches::for_each_input_box(const std::byte* x, const Patch& patch,
                                         int64_t first_depth, int64_t end_depth,
                                         const Dims& strides, const Take& take,
                                         const Fill& fill) const {
  const Axis channel_axis = {.size = problem_.channels};
  std::array<Strip, max_rank> strips;

  for (int64_t depth = first_depth; depth < end_depth;) {
    const int64_t channel = depth % problem_.channels;
    const int64_t channels = std::min(problem_.channels - channel, end_depth - depth);
    strips[last_ + 1] = {.axis = &channel_axis,
                         .start = channel,
                         .count = channels,
                         .spacing = 1,
                         .source_stride = problem_.channel_strides.input * element_bytes_,
                         .destination_stride = element_bytes_};

    int64_t segment = depth / problem_.channels;
    for (int number = last_; number >= 0; --number) {
      const PixelAxis& source = problem_.axes[number];
      const Interleaving& tiles = scheme_[number].tiles;
      const Interleaving& segments = scheme_[number].segments;
      const int64_t first_tap = segments.first_of(segment % segments.pieces());
      const int64_t overlap = segments.members_from(first_tap) - 1;
      segment /= segments.pieces();

      // A short segment's spare taps cancel only up to rounding, so what they read must not depend
      // on where a patch ends.
      const int64_t outputs = patch.outputs.count[number];
      const int64_t inputs =
          number < last_
              ? outputs + overlap
              : std::min(outputs + (segments.length - 1) * tiles.spacing,
                         tiles.count - patch.outputs.start[number] + overlap * tiles.spacing);

      strips[number] = {.axis = &source.axis,
                        .start = source.axis.position(patch.outputs.start[number], first_tap),
                        .count = inputs,
                        .spacing = source.axis.stride * (number == last_ ? 1 : tiles.spacing),
                        .source_stride = source.strides.input * element_bytes_,
                        .destination_stride = strides[number] * element_bytes_};
    }

    const int64_t offset = (depth - first_depth) * element_bytes_;
    for_each_box(
        std::span(strips).first(last_ + 2), element_bytes_,
        [&](const kernels::Box& box, int64_t from, int64_t to) {
          take(box, x + from, offset + to);
        },
        [&](const kernels::Box& box, int64_t to) { fill(box, offset + to); });
    depth += channels;
  }
}

void WinogradPatches::gather(const std::byte* x, const Patch& patch, int64_t first_depth,
                             int64_t end_depth, const Dims& strides, bool transforms,
                             std::byte* destination) const {
  const auto& mover = kernels::table<kernels::CopyKernels>(problem_.machine.isa);
  for_each_input_box(
      x, patch, first_depth, end_depth, strides,
      [&](const kernels::Box& box, const std::byte* source, int64_t to) {
        transforms ? transform_box(box, source, destination + to)
                   : mover.copy(box, source, destination + to);
      },
      [&](const kernels::Box& box, int64_t to) { mover.fill(box, fill_, destination + to); });
}

void WinogradPatches::transform_box(const kernels::Box& box, const std::byte* source,
                                    std::byte* destination) const {
  const kernels::Loop& line = box.loops[outermost_transformed_];
  LineSweep sweep = {reinterpret_cast<const float*>(source), line.source_stride / float_bytes,
                     reinterpret_cast<float*>(destination), line.destination_stride / float_bytes};
  sweep.over(box.loops[last_ + 1].count / shape_.lanes, shape_.lanes, shape_.lanes);
  for (int axis = last_; axis > outermost_transformed_; --axis) {
    const kernels::Loop& loop = box.loops[axis];
    sweep.over(loop.count, loop.source_stride / float_bytes, loop.destination_stride / float_bytes);
  }
  kernels_.transform_input(static_cast<int>(line.count), sweep);
}

// The whole depth goes in one sweep, which also fetches it for the transforms. Borders are zero.
void WinogradPatches::tally_in_place(const std::byte* x, const Patch& patch, int64_t group,
                                     float* tallies) const {
  const Dims strides = patch_strides(scheme_.back().inputs_of(patch.steps), shape_.lanes);
  for_each_input_box(
      x, patch, 0, shape_.depth, strides,
      [&](const kernels::Box& box, const std::byte* source, int64_t to) {
        tally_box(box, source, group, tallies + to / float_bytes);
      },
      [](const kernels::Box& /*box*/, int64_t /*to*/) {});
}

void WinogradPatches::tally_box(const kernels::Box& box, const std::byte* source, int64_t group,
                                float* tallies) const {
  const auto in_floats = [&](int axis) {
    const kernels::Loop& loop = box.loops[axis];
    return kernels::Loop{loop.count, loop.source_stride / float_bytes,
                         loop.destination_stride / float_bytes};
  };
  const kernels::Loop column = in_floats(outermost_transformed_);
  const bool has_middle = outermost_transformed_ < last_ - 1;
  guard_.tally(
      {.pixels = reinterpret_cast<const float*>(source),
       .row_stride = column.source_stride,
       .tallies = tallies,
       .tally_row_stride = column.destination_stride,
       .rows = guard_.rows(),
       .columns = {in_floats(last_), has_middle ? in_floats(last_ - 1) : kernels::Loop{1, 0, 0}},
       .vectors = shape_.depth / shape_.lanes},
      group, 0);
}

void WinogradPatches::tally_gathered(const float* gathered, int64_t pixels, int64_t width,
                                     int64_t group, int64_t first_depth, float* tallies) const {
  const int64_t columns = pixels / guard_.rows();
  guard_.tally({.pixels = gathered,
                .row_stride = columns * width,
                .tallies = tallies,
                .tally_row_stride = columns * shape_.lanes,
                .rows = guard_.rows(),
                .columns = {{columns, width, shape_.lanes}, {1, 0, 0}},
                .vectors = width / shape_.lanes},
               group, first_depth);
}

void WinogradPatches::transform_output(const TileBlock& block, int64_t first_filter,
                                       int64_t filters, const float* bias,
                                       const ConvOperands& operands, float* scratch) const {
  const int64_t lanes = shape_.lanes;
  const int64_t width = round_up(filters, lanes);
  const WinogradAxis& last = scheme_.back();
  const auto last_outputs = static_cast<int>(last.tiles.length);

  for_each_patch(block, [&](const Patch& patch) {
    const Dims& count = patch.outputs.count;
    const int64_t positions = patch.steps * last.step_outputs();
    const Dims strides = patch_strides(positions, width);
    const OutputPatch output = {patch.outputs, first_filter, filters};

    // The transform that comes last can write to the output, if it has only whole vectors to write.
    // Along the last axis its steps must be whole too.
    const bool is_only_axis = outermost_transformed_ == last_;
    const std::optional<OutputTarget> target =
        filters == width && (!is_only_axis || count[last_] == positions)
            ? store_.target(operands, output)
            : std::nullopt;
    const kernels::OutputFinish finish = {bias, width / lanes,
                                          target ? target->epilogue : kernels::Epilogue{}};
    float* const finished = target ? target->floats() : scratch;
    const Dims& to = target ? store_.strides() : strides;

    const float* const sums = block.data + patch.first_tile * width;
    const int64_t step_floats = shape_.step_tiles * width;
    if (is_only_axis) {
      kernels_.finish_output(
          last.points(), last_outputs, last_outputs,
          LineSweep{sums, block.point_stride, finished, shape_.step_tiles * to[last_]}
              .over(shape_.step_tiles, width, to[last_])
              .over(patch.steps, step_floats, last.step_outputs() * to[last_]),
          finish);
    } else {
      kernels_.transform_output(
          last.points(), last_outputs, last_outputs,
          LineSweep{sums, block.point_stride, scratch, step_floats}
              .over(step_floats / lanes, lanes, lanes)
              .over(patch.steps, step_floats, last.step_outputs() * width)
              .over(shape_.outer_points, last.points() * block.point_stride, positions * width));
    }

    for (int axis = last_ - 1; axis >= outermost_transformed_; --axis) {
      const int points = scheme_[axis].points();
      const auto outputs = static_cast<int>(scheme_[axis].tiles.length);
      const auto kept = static_cast<int>(count[axis]);

      if (axis == outermost_transformed_) {
        LineSweep sweep = {scratch, strides[axis], finished, to[axis]};
        for (int inner = last_; inner > axis; --inner) {
          sweep.over(count[inner], strides[inner], to[inner]);
        }
        kernels_.finish_output(points, outputs, kept, sweep, finish);
      } else if (points > 1) {
        const int64_t whole = points * strides[axis];
        kernels_.transform_output(
            points, outputs, kept,
            LineSweep{scratch, strides[axis], scratch, strides[axis]}
                .over(strides[axis] / lanes, lanes, lanes)
                .over(shape_.outer_points * positions * width / whole, whole, whole));
      }
    }

    if (!target) {
      store_.finish(scratch, strides, operands, output, scratch + patch_floats_);
    }
  });
}

}  // namespace stridewise

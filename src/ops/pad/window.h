// Cuts a window of a padded tensor into boxes, each a plain strided copy or a fill. Padding writes
// its output window by window, and convolution gathers its input the same way.

#pragma once

#include <cstdint>
#include <span>

#include "core/axis.h"
#include "kernels/copy/box.h"
#include "stridewise/scalar.h"

namespace stridewise {

/// A window's extent along one axis: `count` padded positions, `spacing` apart, from `start` on.
struct Strip {
  const Axis* axis;
  int64_t start;
  int64_t count;
  int64_t spacing;
  int64_t source_stride;
  int64_t destination_stride;
};

/// An element repeated to fill eight bytes, as the fill kernels take it.
inline uint64_t fill_pattern(const Scalar& element) {
  uint64_t pattern = element.code();
  for (int bits = element_bits(element.dtype()); bits < 64; bits *= 2) {
    pattern |= pattern << bits;
  }
  return pattern;
}

/// Calls `copy(box, source_offset, destination_offset)` or `fill(box, destination_offset)` for
/// boxes that cover the window once. Source offsets count from the input's first element, and
/// destination offsets from the window's.
template <class Copy, class Fill>
void for_each_box(std::span<const Strip> strips, int64_t cell, const Copy& copy, const Fill& fill) {
  kernels::Box box;
  box.cell = cell;
  box.rank = static_cast<int>(strips.size());

  const auto descend = [&](const auto& self, int depth, int64_t source, int64_t destination) {
    if (depth == box.rank) {
      copy(box, source, destination);
      return;
    }

    const Strip& strip = strips[depth];
    const auto run_from = [&](int64_t done) {
      return strip.axis->run(strip.start + done * strip.spacing, strip.count - done, strip.spacing);
    };
    const auto visit = [&](int64_t done, const Run& run) {
      const int64_t offset = destination + done * strip.destination_stride;
      box.loops[depth] = {run.count, run.step * strip.source_stride, strip.destination_stride};
      if (!run.is_fill) {
        self(self, depth + 1, source + run.index * strip.source_stride, offset);
        return;
      }
      for (int inner = depth + 1; inner < box.rank; ++inner) {
        box.loops[inner] = {strips[inner].count, 0, strips[inner].destination_stride};
      }
      fill(box, offset);
    };

    // The first run is usually a thin border. It goes last, once the middle has streamed its cache
    // lines in; going first, it would miss on each of them in turn.
    const Run first = run_from(0);
    for (int64_t done = first.count; done < strip.count;) {
      const Run run = run_from(done);
      visit(done, run);
      done += run.count;
    }
    visit(0, first);
  };
  descend(descend, 0, 0, 0);
}

}  // namespace stridewise

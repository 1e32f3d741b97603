#include "ops/shape/unfold.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/shape.h"
#include "ops/compose/loops.h"
#include "ops/elementwise/plain.h"
#include "ops/pad/pad.h"

namespace stridewise {
namespace {

Dims plane_of(const Dims& shape) {
  if (shape.size() != 4) {
    fail("x must have rank 4, as [N, C, H, W]; got shape ", shape);
  }
  return {shape[2], shape[3]};
}

// Adds what one tap contributes to an image, from `axis` on.
template <class T>
void add_track(const Windows& windows, const Track* tracks, int axis, const T* terms, T* image,
               int64_t term_count, int64_t pixel_count) {
  const auto [data, fill] = tracks[axis];
  const int64_t outputs = windows.shape()[axis];
  const int64_t count = outputs - fill.before - fill.after;
  term_count /= outputs;
  pixel_count /= windows.axes()[axis].size;
  terms += fill.before * term_count;
  image += *data.start * pixel_count;
  if (axis + 1 == windows.axes().size()) {
    for (int64_t output = 0; output < count; ++output) {
      image[output * data.step] = plain::add(image[output * data.step], terms[output]);
    }
    return;
  }
  for (int64_t output = 0; output < count; ++output) {
    add_track(windows, tracks, axis + 1, terms + output * term_count,
              image + output * data.step * pixel_count, term_count, pixel_count);
  }
}

template <class T>
void add_columns(const Windows& windows, int64_t pixels, const Operands& operands) {
  const int64_t planes = operands.outputs[0].size() / pixels;
  for_each_item(planes, threads_for(0.5 * operands.inputs[0].size()), [&](int64_t plane, int) {
    const T* terms = input_as<T>(operands, 0) + plane * windows.taps() * windows.count();
    for_each_index(windows.kernel(), [&](const Dims& tap) {
      std::array<Track, max_rank> tracks;
      std::ranges::transform(windows.axes(), tap, tracks.begin(), track_of);
      add_track(windows, tracks.data(), 0, terms, output_as<T>(operands) + plane * pixels,
                windows.count(), pixels);
      terms += windows.count();
    });
  });
}

}  // namespace

Placeholder add_up_columns(Composer& composer, const Placeholder& columns, const Dims& image,
                           const WindowOptions& options) {
  const Windows windows(image, options);
  if (image.empty() || columns.rank() != 3 || columns.shape[1] % windows.taps() != 0 ||
      columns.shape[2] != windows.count()) {
    fail("x must have shape [N, C * ", windows.taps(), ", ", windows.count(), "] for an image of ",
         image, ", got ", columns.shape);
  }

  Dims shape = {columns.shape[0], columns.shape[1] / windows.taps()};
  std::ranges::copy(image, std::back_inserter(shape));
  const Placeholder sums = composer.zeros(compute_type(columns.dtype), shape);
  with_compute_type(sums.dtype, [&]<class T>(T) {
    const auto add = [windows, pixels = element_count(image)](const Operands& operands) {
      add_columns<T>(windows, pixels, operands);
    };
    composer.add_step(add, {composer.dense(columns, sums.dtype)}, {sums});
  });
  return sums;
}

Unfolding::Unfolding(const Dims& shape, const WindowOptions& options)
    : windows_(plane_of(shape), options), split_shape_{shape[0],
                                                       shape[1],
                                                       options.kernel[0],
                                                       options.kernel[1],
                                                       windows_.shape()[0],
                                                       windows_.shape()[1]} {
  with_context("output", [&] { element_count(split_shape_); });
  output_shape_ = {shape[0], shape[1] * options.kernel[0] * options.kernel[1],
                   split_shape_[4] * split_shape_[5]};
}

// All that one tap reads is a padded slice of the input.
void Unfolding::run(const View& x, const MutableView& out) const {
  if (out.size() == 0) {
    return;
  }

  const MutableView split = out.reshape(split_shape_);
  const Dims tap_shape = {split_shape_[0], split_shape_[1], split_shape_[4], split_shape_[5]};
  for_each_index(windows_.kernel(), [&](const Dims& tap) {
    const Track rows = track_of(windows_.axes()[0], tap[0]);
    const Track columns = track_of(windows_.axes()[1], tap[1]);
    pad_unchecked(
        split.slice(2, {tap[0], tap[0] + 1}).slice(3, {tap[1], tap[1] + 1}).reshape(tap_shape),
        x.slice(2, rows.data).slice(3, columns.data), {0, 0, rows.fill, columns.fill}, {});
  });
}

}  // namespace stridewise

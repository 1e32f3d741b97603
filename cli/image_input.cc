#include "image_input.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "formats/image.h"
#include "stridewise/copy.h"

namespace stridewise::cli {
namespace {

using Size = std::optional<int64_t>;

// What a port says about the images that it takes.
struct Frame {
  int rank = 4;
  bool channels_last = false;
  Size channels, height, width;
};

bool can_be_channels(const Size& size) {
  return size && *size >= 1 && *size <= 4;
}

Frame frame_of(const Port& port) {
  if (!port.shape) {
    return {};
  }

  // Missing axes are those at the front of [N, C, H, W] or [N, H, W, C].
  const int rank = static_cast<int>(port.shape->size());
  std::vector<Size> sizes(std::max(4 - rank, 0), 1);
  for (const Dimension& dimension : *port.shape) {
    sizes.push_back(dimension.size);
  }

  // Two axes of which the first is a batch hold flattened pixels, in a shape that nothing tells.
  const bool is_flat = rank < 2 || (rank == 2 && sizes[2].value_or(1) == 1);
  const bool is_one_image =
      !is_flat && rank <= 4 && sizes[0].value_or(1) == 1 && std::ranges::count(sizes, Size(0)) == 0;
  if (is_one_image && !can_be_channels(sizes[1]) && can_be_channels(sizes[3])) {
    return {rank, true, sizes[3], sizes[1], sizes[2]};
  }
  if (is_one_image && (can_be_channels(sizes[1]) || !sizes[1])) {
    // Three axes with an open first one are a batch of grey images.
    return {rank, false, rank == 3 ? sizes[1].value_or(1) : sizes[1], sizes[2], sizes[3]};
  }
  fail("an image needs an input of shape [1, C, H, W] or [1, H, W, C] with 1 to 4 channels, but ",
       "the model expects ", port);
}

Dims height_and_width(const std::vector<int64_t>& numbers) {
  return {numbers.front(), numbers.back()};
}

// Where only one side is fixed, the other keeps the picture's proportions.
Dims stretched_size(const Frame& frame, const Dims& own) {
  const auto in_proportion = [](int64_t size, const Size& new_other, int64_t other) {
    const double scale =
        static_cast<double>(new_other.value_or(other)) / static_cast<double>(other);
    return std::max<int64_t>(std::llround(static_cast<double>(size) * scale), 1);
  };
  return {frame.height.value_or(in_proportion(own[0], frame.width, own[1])),
          frame.width.value_or(in_proportion(own[1], frame.height, own[0]))};
}

// The least size of the picture's proportions that covers `box`. It rounds down, as torchvision's
// Resize does.
Dims covering_size(const Dims& box, const Dims& own) {
  const auto side = [&](int axis) {
    const Wide in_proportion = Wide{own[axis]} * box[1 - axis] / own[1 - axis];
    return static_cast<int64_t>(std::clamp<Wide>(in_proportion, box[axis], INT64_MAX));
  };
  return {side(0), side(1)};
}

// A picture is scaled to one size, and then the centre is kept.
struct Sizes {
  Dims scaled;
  Dims kept;
};

Sizes sizes_for(const Frame& frame, const Dims& own, const ImageOptions& options) {
  if (options.resize.empty() && options.crop.empty()) {
    const Dims size =
        options.size.empty() ? stretched_size(frame, own) : height_and_width(options.size);
    return {size, size};
  }

  const Dims box = height_and_width(options.resize.empty() ? options.crop : options.resize);
  const Dims scaled = options.resize.size() == 2 ? box : covering_size(box, own);
  const Dims kept = options.crop.empty()
                        ? Dims{frame.height.value_or(scaled[0]), frame.width.value_or(scaled[1])}
                        : height_and_width(options.crop);
  if (kept[0] > scaled[0] || kept[1] > scaled[1]) {
    fail("--resize makes the picture ", scaled[0], "x", scaled[1], ", which is too small to crop ",
         kept[0], "x", kept[1], " from");
  }

  // A thin strip becomes enormous once its shorter side has grown.
  constexpr int64_t most_pixels = int64_t{1} << 27;
  if (Wide{scaled[0]} * scaled[1] > most_pixels) {
    fail("the picture would be ", scaled[0], "x", scaled[1],
         " before its crop, which is too large");
  }
  return {scaled, kept};
}

void check_fixed_size(const Port& port, const Frame& frame, const Dims& size,
                      const ImageOptions& options) {
  if (frame.height.value_or(size[0]) != size[0] || frame.width.value_or(size[1]) != size[1]) {
    fail(options.crop.empty() ? "--size" : "--crop", " is ", size[0], "x", size[1],
         ", but the model expects ", port, "; leave it out");
  }
}

// Half of an odd margin rounds to even, as in torchvision's CenterCrop.
Tensor centre(Tensor pixels, const Dims& size) {
  for (const int axis : {2, 3}) {
    const int64_t kept = size[axis - 2];
    const int64_t start = std::llrint(static_cast<double>(pixels.shape()[axis] - kept) / 2);
    pixels = pixels.slice(axis, {start, start + kept});
  }
  return pixels;
}

std::vector<double> per_channel(const std::vector<double>& given, int64_t channels, double neutral,
                                std::string_view flag) {
  if (given.size() <= 1) {
    return std::vector<double>(channels, given.empty() ? neutral : given[0]);
  }
  if (std::ssize(given) != channels) {
    fail(flag, " takes one number, or one for each of the input's ", channels, " channels; got ",
         given.size());
  }
  return given;
}

// The range of a pixel before `mean` and `deviation` apply.
double range_for(const Port& port, const ImageOptions& options) {
  const bool is_float = is_arithmetic_float(port.dtype);
  if (!is_float && port.dtype != DType::uint8) {
    fail("an image needs a floating-point or uint8 input, but the model expects ", port);
  }
  if (!is_float && !(options.mean.empty() && options.deviation.empty())) {
    fail("--mean and --std need a floating-point input, but the model expects ", port);
  }

  // Statistics are published in both units, and the wrong ones would give nonsense silently.
  const double range = options.range.value_or(is_float ? 1 : 255);
  const auto is_above_white = [range](double mean) { return mean > range; };
  if (!options.range && std::ranges::any_of(options.mean, is_above_white)) {
    fail("--mean is above 1, but pixels run from 0 to 1; add --range 255 if it is in those units");
  }
  return range;
}

PixelScale scale_for(const Port& port, int64_t channels, DType depth, const ImageOptions& options) {
  const double range = range_for(port, options);
  const std::vector mean = per_channel(options.mean, channels, 0, "--mean");
  const std::vector deviation = per_channel(options.deviation, channels, 1, "--std");

  PixelScale scale = {.channels = {}, .otherwise = {0, range}, .depth = depth};
  for (int64_t channel = 0; channel < channels; ++channel) {
    scale.channels.push_back(
        {-mean[channel] / deviation[channel], (range - mean[channel]) / deviation[channel]});
  }
  return scale;
}

// Gives [1, C, H, W] the frame's order and number of axes.
Tensor arrange(const Tensor& pixels, const Frame& frame) {
  const Tensor ordered = frame.channels_last ? pixels.permute({0, 2, 3, 1}) : pixels;
  return ordered.reshape({ordered.shape().end() - frame.rank, ordered.shape().end()});
}

}  // namespace

FittedImage fit_image(const Tensor& image, const Port& port, const ImageOptions& options) {
  const Frame frame = frame_of(port);
  const auto [scaled, kept] = sizes_for(frame, {image.shape()[2], image.shape()[3]}, options);
  check_fixed_size(port, frame, kept, options);
  const int64_t channels = frame.channels.value_or(colour_channels(image.shape()[1]));
  const PixelScale scale = scale_for(port, channels, image.dtype(), options);

  const Tensor pixels = centre(picture_to_values(image, scaled, scale.channels), kept);
  const bool is_dictated = frame.height == kept[0] && frame.width == kept[1];
  return {convert(arrange(pixels, frame), port.dtype), scale,
          is_dictated ? std::nullopt : std::optional(kept)};
}

}  // namespace stridewise::cli

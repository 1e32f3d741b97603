#include "ops/picture/pixels.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "stridewise/copy.h"
#include "stridewise/resize.h"

namespace stridewise {
namespace {

std::span<float> values_of(const Tensor& plane) {
  return {static_cast<float*>(plane.data()), static_cast<size_t>(plane.size())};
}

// ITU-R BT.601, as in JPEG, Pillow and OpenCV.
Tensor luma(const std::vector<Tensor>& colours) {
  Tensor grey = Tensor::empty(colours[0].shape());
  const std::span red = values_of(colours[0]);
  const std::span green = values_of(colours[1]);
  const std::span blue = values_of(colours[2]);
  const std::span result = values_of(grey);
  for (size_t index = 0; index < result.size(); ++index) {
    result[index] = 0.299F * red[index] + 0.587F * green[index] + 0.114F * blue[index];
  }
  return grey;
}

// Each channel at the new size. Colours are weighted by alpha meanwhile, or else whatever a file
// stores under its transparent pixels would bleed into their neighbours.
std::vector<Tensor> resized_planes(const Tensor& image, const Dims& size) {
  const Dims& shape = image.shape();
  const auto plane = [&](int64_t channel) {
    const View own = image.slice(1, {channel, channel + 1}).reshape({shape[2], shape[3]});
    return convert(own, DType::float32);
  };

  std::vector<Tensor> planes;
  const int64_t colours = colour_channels(shape[1]);
  if (shape[1] == colours || size == Dims{shape[2], shape[3]}) {
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      planes.push_back(resize(plane(channel), size));
    }
    return planes;
  }

  const Tensor alpha = plane(colours);
  const Tensor new_alpha = resize(alpha, size);
  for (int64_t colour = 0; colour < colours; ++colour) {
    const Tensor weighted = plane(colour);
    const std::span result = values_of(planes.emplace_back(resize(weighted, size)));
    std::ranges::transform(values_of(weighted), values_of(alpha), values_of(weighted).begin(),
                           std::multiplies());

    // Where all is transparent the stored colour stays, since a model without alpha sees it.
    const Tensor sums = resize(weighted, size);
    for (size_t index = 0; index < result.size(); ++index) {
      const float weight = values_of(new_alpha)[index];
      result[index] = weight > 0 ? values_of(sums)[index] / weight : result[index];
    }
  }
  planes.push_back(new_alpha);
  return planes;
}

// A plane for each of `channels`, of the new size and still in the image's own units.
std::vector<Tensor> planes_of(const Tensor& image, int64_t channels, const Dims& size) {
  const std::vector<Tensor> own = resized_planes(image, size);
  const int64_t colours = colour_channels(std::ssize(own));
  std::vector<Tensor> planes(own.begin(), own.begin() + colours);

  const int64_t wanted_colours = colour_channels(channels);
  if (wanted_colours != colours) {
    const Tensor grey = colours == 1 ? planes[0] : luma(planes);
    planes.assign(wanted_colours, grey);
  }
  if (channels > wanted_colours) {
    planes.push_back(std::ssize(own) > colours ? own.back()
                                               : Tensor::full(size, white_of(image.dtype())));
  }
  return planes;
}

}  // namespace

Tensor picture_to_values(const Tensor& picture, const Dims& size,
                         std::span<const PixelRange> ranges) {
  const int64_t channels = std::ssize(ranges);
  const std::vector<Tensor> planes = planes_of(picture, channels, size);
  const double full = white_of(picture.dtype());

  Tensor values = Tensor::empty({1, channels, size[0], size[1]});
  float* next = values_of(values).data();
  for (int64_t channel = 0; channel < channels; ++channel) {
    const auto [black, white] = ranges[channel];
    for (const float pixel : values_of(planes[channel])) {
      *next++ = static_cast<float>(black + pixel / full * (white - black));
    }
  }
  return values;
}

Tensor values_to_pixels(const View& values, std::span<const PixelRange> ranges, DType depth) {
  const Tensor pixels = convert(values, DType::float32);
  auto* value = static_cast<float*>(pixels.data());
  for (const float* end = value + pixels.size(); value != end;) {
    for (const auto [black, white] : ranges) {
      *value = static_cast<float>((*value - black) / (white - black) * white_of(depth));
      ++value;
    }
  }
  return convert(pixels, depth);
}

Tensor inks_to_colours(const Tensor& inks) {
  auto* pixel = static_cast<uint8_t*>(inks.data());
  for (const uint8_t* end = pixel + inks.size(); pixel != end; pixel += 4) {
    std::transform(pixel, pixel + 3, pixel, [&](int ink) { return (ink * pixel[3] + 127) / 255; });
  }
  return inks.slice(2, {.stop = 3});
}

}  // namespace stridewise

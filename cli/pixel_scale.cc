#include "pixel_scale.h"

#include "formats/image.h"

namespace stridewise::cli {

Tensor PixelScale::image_of(const View& values) const {
  const View interleaved = formats::interleave_channels(values);
  const int64_t count = interleaved.shape()[2];
  const std::vector ranges =
      std::ssize(channels) == count ? channels : std::vector(count, otherwise);
  return formats::as_image(values_to_pixels(interleaved, ranges, depth));
}

}  // namespace stridewise::cli

#include "pixel_scale.h"

#include "formats/convert.h"
#include "formats/image.h"

namespace stridewise::cli {

Tensor PixelScale::image_of(const View& values) const {
  const Tensor pixels = formats::convert(formats::interleave_channels(values), DType::float32);
  const int64_t count = pixels.shape()[2];
  const std::vector ranges =
      std::ssize(channels) == count ? channels : std::vector(count, otherwise);

  auto* value = static_cast<float*>(pixels.data());
  for (const float* end = value + pixels.size(); value != end;) {
    for (const Range& range : ranges) {
      *value = static_cast<float>(range.share_of_white(*value) * formats::white_of(depth));
      ++value;
    }
  }
  return formats::as_image(formats::convert(pixels, depth));
}

}  // namespace stridewise::cli

#include "formats/image.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace stridewise::formats {

// A file of a few kilobytes can claim any size.
void check_image_size(const Dims& shape, DType dtype) {
  constexpr int64_t most_bytes = int64_t{1} << 31;
  if (Wide{shape[0]} * shape[1] * shape[2] * (element_bits(dtype) / 8) > most_bytes) {
    fail("an image of ", shape[0], " by ", shape[1], " pixels is too large: the limit is 2 GiB");
  }
}

Tensor as_image(const Tensor& interleaved) {
  const Dims& shape = interleaved.shape();
  return interleaved.reshape({1, shape[0], shape[1], shape[2]}).permute({0, 3, 1, 2});
}

View interleave_channels(const View& image) {
  constexpr int64_t most_channels = 4;
  const Dims& shape = image.shape();

  if (image.size() == 0) {
    fail("an image needs at least one pixel, got shape ", shape);
  }
  if (image.rank() == 2) {
    return image.reshape({shape[0], shape[1], 1});
  }
  if (image.rank() == 3 && shape[0] <= most_channels) {
    return image.permute({1, 2, 0});
  }
  if (image.rank() == 3 && shape[2] <= most_channels) {
    return image;
  }
  if (image.rank() == 4 && shape[0] == 1 && std::min(shape[1], shape[3]) <= most_channels) {
    return interleave_channels(image.reshape({shape[1], shape[2], shape[3]}));
  }
  fail("an image must have shape [1, C, H, W], [1, H, W, C], [C, H, W], [H, W, C] or [H, W] with ",
       "1 to 4 channels, got ", shape);
}

}  // namespace stridewise::formats

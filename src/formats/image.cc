#include "formats/image.h"

#include <stb_image.h>

#include <climits>
#include <memory>

#include "core/fail.h"
#include "stridewise/copy.h"

namespace stridewise::formats {

Tensor decode_pixels(std::string_view file) {
  if (file.size() > INT_MAX) {
    fail("an image file must be smaller than 2 GiB, got ", file.size(), " bytes");
  }
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const auto size = static_cast<int>(file.size());

  int width = 0;
  int height = 0;
  int channels = 0;
  const auto load = [&](auto* loader) -> void* {
    return loader(bytes, size, &width, &height, &channels, 0);
  };

  const bool deep = stbi_is_16_bit_from_memory(bytes, size) != 0;
  const std::unique_ptr<void, void (*)(void*)> pixels(
      deep ? load(stbi_load_16_from_memory) : load(stbi_load_from_memory), stbi_image_free);
  if (!pixels) {
    const char* reason = stbi_failure_reason();
    fail("cannot decode the image: ", reason != nullptr ? reason : "it is damaged");
  }

  const DType dtype = deep ? DType::uint16 : DType::uint8;
  return copy(View::from_pointer(pixels.get(), dtype, {1, height, width, channels}))
      .permute({0, 3, 1, 2});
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
  if (image.rank() == 4 && shape[0] == 1 && shape[1] <= most_channels) {
    return image.reshape({shape[1], shape[2], shape[3]}).permute({1, 2, 0});
  }
  fail("an image must have shape [1, C, H, W], [C, H, W], [H, W, C] or [H, W] with 1 to 4 ",
       "channels, got ", shape);
}

}  // namespace stridewise::formats

#include "formats/png.h"

#include <stb_image_write.h>

#include <array>

#include "core/fail.h"
#include "formats/bytes.h"
#include "formats/codes.h"
#include "formats/convert.h"
#include "formats/image.h"

namespace stridewise::formats {
namespace {

// A chunk is its data's length, a type, the data, and a checksum of the type and the data.
constexpr size_t chunk_overhead = 12;

// Beyond these, stb_image_write's 32-bit sums and sizes can overflow.
constexpr int64_t most_row_bytes = (int64_t{1} << 24) - 1;
constexpr int64_t most_image_bytes = int64_t{1} << 28;

std::string big_endian(int64_t value, size_t width) {
  return encode_unsigned(static_cast<uint32_t>(value), width, std::endian::big);
}

// CRC-32.
std::string checksum(std::string_view bytes) {
  static constexpr auto table = [] {
    std::array<uint32_t, 256> remainders{};
    for (uint32_t byte = 0; byte < remainders.size(); ++byte) {
      remainders[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) {
        remainders[byte] = (remainders[byte] >> 1) ^ (remainders[byte] % 2 * 0xEDB88320);
      }
    }
    return remainders;
  }();

  uint32_t remainder = ~uint32_t{0};
  for (const char byte : bytes) {
    remainder = (remainder >> 8) ^ table[static_cast<uint8_t>(remainder ^ byte)];
  }
  return big_endian(~remainder, 4);
}

// stb_image skips the checksums, and so can turn a damaged file into a wrong picture.
void check_chunks(std::string_view file) {
  std::string_view rest = file.substr(png_signature.size());
  std::string_view type;
  while (type != "IEND") {
    const size_t length = decode_unsigned(rest.substr(0, 4), std::endian::big);
    if (rest.size() < length + chunk_overhead) {
      fail("the file is truncated: the PNG has no end chunk");
    }

    type = rest.substr(4, 4);
    const bool essential = type == "IHDR" || type == "PLTE" || type == "tRNS" || type == "IDAT";
    if (essential && checksum(rest.substr(4, 4 + length)) != rest.substr(8 + length, 4)) {
      fail("the file is damaged: its ", type, " chunk has a wrong checksum");
    }
    rest.remove_prefix(length + chunk_overhead);
  }
}

// Without a `filter`, stb picks the best for each row.
std::string encode_8_bit(const void* pixels, const Dims& shape, int filter = -1) {
  const auto keep = [](void* context, void* bytes, int size) {
    static_cast<std::string*>(context)->append(static_cast<const char*>(bytes), size);
  };

  std::string file;
  stbi_write_force_png_filter = filter;
  if (stbi_write_png_to_func(keep, &file, static_cast<int>(shape[1]), static_cast<int>(shape[0]),
                             static_cast<int>(shape[2]), pixels, 0) == 0) {
    fail("cannot encode the PNG: out of memory");
  }
  return file;
}

// stb writes only 8-bit samples. But the "up" filter works on bytes, whatever they mean, so a wide
// grey image of the same bytes differs from the 16-bit one only in its header.
std::string encode_16_bit(const Tensor& pixels) {
  constexpr int up_filter = 2;
  constexpr std::array colour_types = {0, 4, 2, 6};
  const int64_t height = pixels.shape()[0];
  const int64_t width = pixels.shape()[1];
  const int64_t channels = pixels.shape()[2];

  swap_bytes(pixels.storage(), 2);
  std::string file = encode_8_bit(pixels.data(), {height, width * channels * 2, 1}, up_filter);

  std::string header =
      concatenate("IHDR", big_endian(width, 4), big_endian(height, 4), big_endian(16, 1),
                  big_endian(colour_types[channels - 1], 1), big_endian(0, 3));
  header += checksum(header);
  file.replace(png_signature.size() + 4, header.size(), header);
  return file;
}

}  // namespace

Tensor decode_png(std::string_view file) {
  check_chunks(file);
  return decode_pixels(file);
}

std::string encode_png(const View& image) {
  const View interleaved = interleave_channels(image);
  const DType dtype = image.dtype() == DType::uint16 ? DType::uint16 : DType::uint8;

  if (image.size() > most_image_bytes / code_bytes(dtype) ||
      image.size() / interleaved.shape()[0] > most_row_bytes / code_bytes(dtype)) {
    fail("shape ", image.shape(), " is too large for a PNG, which holds at most ", most_image_bytes,
         " bytes, and ", most_row_bytes, " in a row");
  }

  const Tensor pixels = convert(interleaved, dtype);
  return dtype == DType::uint16 ? encode_16_bit(pixels)
                                : encode_8_bit(pixels.data(), pixels.shape());
}

}  // namespace stridewise::formats

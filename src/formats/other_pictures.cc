#include "formats/other_pictures.h"

#include <algorithm>
#include <array>

#include "formats/tensor_file.h"

namespace stridewise::formats {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view format;
  std::string_view bytes;
  size_t offset = 0;
};

constexpr auto signatures = std::to_array<Signature>({
    {"AVIF", "ftypavi", 4},
    {"BMP", "BM"},
    {"GIF", "GIF8"},
    {"HEIF", "ftyphei", 4},
    {"HEIF", "ftypmif1", 4},
    {"JPEG 2000", "jP  ", 4},
    {"JPEG XL", "JXL ", 4},
    {"JPEG XL", "\xFF\x0A"},
    {"OpenEXR", "v/1\x01"},
    {"PGM", "P5"},
    {"PPM", "P6"},
    {"TIFF", "II*\0"sv},
    {"TIFF", "MM\0*"sv},
    {"WebP", "WEBP", 8},
});

constexpr std::array extensions = {".avif", ".bmp", ".exr", ".gif", ".heic", ".heif", ".jp2",
                                   ".jxl",  ".pgm", ".ppm", ".tga", ".tif",  ".tiff", ".webp"};

}  // namespace

std::optional<std::string_view> other_picture_format(std::string_view start) {
  for (const auto& [format, bytes, offset] : signatures) {
    if (start.substr(std::min(offset, start.size())).starts_with(bytes)) {
      return format;
    }
  }
  return std::nullopt;
}

bool has_other_picture_extension(const std::string& path) {
  return std::ranges::any_of(
      extensions, [&](std::string_view extension) { return has_extension(path, extension); });
}

}  // namespace stridewise::formats

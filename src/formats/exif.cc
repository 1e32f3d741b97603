#include "formats/exif.h"

#include <algorithm>
#include <array>

#include "formats/bytes.h"

namespace stridewise::formats {
namespace {

// What brings stored pixels upright: first the transposition, then the steps along each axis.
struct Orientation {
  bool transposed = false;
  int64_t row_step = 1;
  int64_t column_step = 1;
};

// EXIF numbers these from 1.
constexpr std::array<Orientation, 8> orientations = {{
    {false, 1, 1},
    {false, 1, -1},
    {false, -1, -1},
    {false, -1, 1},
    {true, 1, 1},
    {true, 1, -1},
    {true, -1, -1},
    {true, -1, 1},
}};

// Like `substr`, but empty beyond the end.
std::string_view part(std::string_view bytes, size_t start, size_t count = std::string_view::npos) {
  return bytes.substr(std::min(start, bytes.size()), count);
}

// EXIF data is a TIFF file: a byte order, then the offset of a counted list of 12-byte entries.
Orientation find_orientation(std::string_view exif) {
  constexpr uint32_t orientation_tag = 0x0112;

  const std::endian order = exif.starts_with("II") ? std::endian::little : std::endian::big;
  const auto number_at = [&](size_t start, size_t width) {
    return decode_unsigned(part(exif, start, width), order);
  };

  const size_t list = number_at(4, 4);
  for (size_t index = 0; index < number_at(list, 2); ++index) {
    const size_t entry = list + 2 + 12 * index;
    const uint32_t value = number_at(entry + 8, 2);
    if (number_at(entry, 2) == orientation_tag && value >= 1 && value <= orientations.size()) {
      return orientations[value - 1];
    }
  }
  return {};
}

}  // namespace

Tensor turned_upright(const Tensor& image, std::string_view exif) {
  const Orientation orientation = find_orientation(exif);
  return (orientation.transposed ? image.permute({0, 1, 3, 2}) : image)
      .slice(2, {.step = orientation.row_step})
      .slice(3, {.step = orientation.column_step});
}

}  // namespace stridewise::formats

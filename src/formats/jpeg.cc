#include "formats/jpeg.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "formats/bytes.h"
#include "formats/image.h"

namespace stridewise::formats {
namespace {

using namespace std::string_view_literals;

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

struct Sections {
  std::string_view exif;
  std::string_view scans;
};

// Each segment before the first scan is 0xFF, a marker, and a length that counts itself.
Sections split_sections(std::string_view file) {
  constexpr std::string_view start_of_scan = "\xFF\xDA";
  constexpr std::string_view application_1 = "\xFF\xE1";
  constexpr std::string_view exif_signature = "Exif\0\0"sv;

  std::string_view exif;
  std::string_view rest = part(file, 2);
  while (!rest.empty() && !rest.starts_with(start_of_scan)) {
    if (!rest.starts_with("\xFF") || rest.starts_with("\xFF\xFF")) {
      rest.remove_prefix(1);  // Filler between segments
      continue;
    }

    const size_t length = decode_unsigned(part(rest, 2, 2), std::endian::big);
    const std::string_view contents = part(part(rest, 2, length), 2);
    if (exif.empty() && rest.starts_with(application_1) && contents.starts_with(exif_signature)) {
      exif = contents.substr(exif_signature.size());
    }
    rest = part(rest, 2 + length);
  }
  return {exif, rest};
}

// EXIF data is a TIFF file: a byte order, then the offset of a counted list of 12-byte entries.
// Like other viewers, we take a picture with damaged metadata to be upright.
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

Tensor decode_jpeg(std::string_view file) {
  constexpr std::string_view end_of_image = "\xFF\xD9";

  // Some versions of stb_image would make up the missing pixels.
  const Sections sections = split_sections(file);
  if (sections.scans.find(end_of_image) == std::string_view::npos) {
    fail("the file is truncated: the JPEG has no end marker");
  }

  const Orientation orientation = find_orientation(sections.exif);
  const Tensor stored = decode_pixels(file);
  return (orientation.transposed ? stored.permute({0, 1, 3, 2}) : stored)
      .slice(2, {.step = orientation.row_step})
      .slice(3, {.step = orientation.column_step});
}

}  // namespace stridewise::formats

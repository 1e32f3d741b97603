#include "formats/jpeg.h"

#include <algorithm>
#include <array>
#include <vector>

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

constexpr uint8_t huffman_tables_marker = 0xC4;
constexpr uint8_t end_marker = 0xD9;
constexpr uint8_t exif_marker = 0xE1;

struct Segment {
  uint8_t marker = 0;
  std::string_view contents;
};

// After 0xFF, the other bytes are filler, or escapes and restarts inside the compressed pixels.
bool starts_segment(uint8_t marker) {
  return marker >= 0xC0 && marker != 0xFF && (marker < 0xD0 || marker > end_marker);
}

// A segment is 0xFF, a marker, a length that counts itself, and the contents.
std::vector<Segment> split_segments(std::string_view rest) {
  std::vector<Segment> segments;
  while (true) {
    rest = part(rest, rest.find('\xFF'));

    // Some versions of stb_image would make up the missing pixels.
    if (rest.size() < 2) {
      fail("the file is truncated: the JPEG has no end marker");
    }

    const auto marker = static_cast<uint8_t>(rest[1]);
    if (marker == end_marker) {
      return segments;
    }
    if (starts_segment(marker)) {
      const size_t length = decode_unsigned(part(rest, 2, 2), std::endian::big);
      segments.push_back({marker, part(part(rest, 2, length), 2)});
      rest = part(rest, 2 + length);
    } else {
      rest.remove_prefix(1);
    }
  }
}

// A table is a name, 16 counts, and as many symbols as they add up to. Before version 2.28,
// stb_image trusts those counts and writes beyond its arrays.
void check_huffman_tables(std::string_view tables) {
  while (!tables.empty()) {
    size_t symbols = 0;
    for (const char count : part(tables, 1, 16)) {
      symbols += static_cast<uint8_t>(count);
    }
    if (symbols > 256 || 17 + symbols > tables.size()) {
      fail("the file is damaged: a Huffman table has no room for its ", symbols, " symbols");
    }
    tables.remove_prefix(17 + symbols);
  }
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
  constexpr std::string_view exif_signature = "Exif\0\0"sv;

  std::string_view exif;
  for (const auto& [marker, contents] : split_segments(file)) {
    if (marker == huffman_tables_marker) {
      check_huffman_tables(contents);
    } else if (marker == exif_marker && exif.empty() && contents.starts_with(exif_signature)) {
      exif = contents.substr(exif_signature.size());
    }
  }

  const Orientation orientation = find_orientation(exif);
  const Tensor stored = decode_pixels(file);
  return (orientation.transposed ? stored.permute({0, 1, 3, 2}) : stored)
      .slice(2, {.step = orientation.row_step})
      .slice(3, {.step = orientation.column_step});
}

}  // namespace stridewise::formats

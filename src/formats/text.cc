#include "formats/text.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/fail.h"
#include "formats/input_file.h"

namespace stridewise::formats {
namespace {

using namespace std::string_view_literals;

struct ByteOrderMark {
  std::string_view bytes;
  const char* encoding;
};

// UTF-32's comes first because UTF-16's is the start of it.
constexpr std::array<ByteOrderMark, 5> marks = {{
    {"\xFF\xFE\0\0"sv, "UTF-32LE"},
    {"\0\0\xFE\xFF"sv, "UTF-32BE"},
    {"\xFF\xFE"sv, "UTF-16LE"},
    {"\xFE\xFF"sv, "UTF-16BE"},
    {"\xEF\xBB\xBF"sv, "UTF-8"},
}};

// Nothing if the bytes are not text in that encoding.
std::optional<std::string> to_utf8(std::string bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    fail("this system cannot convert from ", encoding, "; save the file as UTF-8");
  }

  std::string text(2 * bytes.size(), '\0');  // Two bytes of UTF-16 may become three.
  char* source = bytes.data();
  char* target = text.data();
  size_t unread = bytes.size();
  size_t unused = text.size();
  iconv(converter, &source, &unread, &target, &unused);
  iconv_close(converter);

  text.resize(text.size() - unused);
  return unread == 0 && text.find('\0') == std::string::npos ? std::optional(text) : std::nullopt;
}

std::optional<std::string> decode(const std::string& bytes) {
  for (const ByteOrderMark& mark : marks) {
    if (bytes.starts_with(mark.bytes)) {
      return to_utf8(bytes.substr(mark.bytes.size()), mark.encoding);
    }
  }

  return to_utf8(bytes, "UTF-8");
}

std::string_view trim(std::string_view line) {
  constexpr std::string_view blank = " \t\f\v\x1A";  // DOS ends a file with the last.
  line.remove_prefix(std::min(line.find_first_not_of(blank), line.size()));
  return line.substr(0, line.find_last_not_of(blank) + 1);
}

}  // namespace

std::vector<std::string> read_lines(const std::string& path) {
  const std::optional text = with_context(path, [&] { return decode(InputFile(path).read()); });
  if (!text) {
    fail(path, ": this is not text in UTF-8, nor in an encoding that a byte-order mark names; ",
         "save it as UTF-8");
  }

  std::vector<std::string> lines;
  for (std::string_view rest = *text; !rest.empty();) {
    const size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    lines.emplace_back(trim(rest.substr(0, end)));
    rest.remove_prefix(std::min(end + (rest.substr(end, 2) == "\r\n" ? 2 : 1), rest.size()));
  }

  while (!lines.empty() && lines.back().empty()) {
    lines.pop_back();
  }
  return lines;
}

}  // namespace stridewise::formats

#include "formats/npy_header.h"

#include <charconv>
#include <optional>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "formats/bytes.h"

namespace stridewise::formats {
namespace {

// Parses the little of Python that a header uses:
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class DictionaryParser {
 public:
  explicit DictionaryParser(std::string_view text) : text_(text), rest_(text) {}

  NpyHeader parse() {
    std::optional<std::string> descr;
    std::optional<bool> fortran_order;
    std::optional<Dims> shape;

    parse_items("{", "}", [&] {
      const std::string key = parse_string();
      expect(":");
      if (key == "descr") {
        descr = parse_descr();
      } else if (key == "fortran_order") {
        fortran_order = parse_bool();
      } else if (key == "shape") {
        shape = parse_shape();
      } else {
        fail("the header has the unknown key '", key, "'");
      }
    });

    if (!descr || !fortran_order || !shape) {
      fail("the header must give descr, fortran_order and shape");
    }
    return {*descr, *fortran_order, *shape};
  }

 private:
  std::string parse_descr() {
    if (accept("[")) {
      fail("structured arrays are not supported; save one field at a time");
    }
    return parse_string();
  }

  bool parse_bool() {
    if (accept("True")) {
      return true;
    }
    if (!accept("False")) {
      reject("True or False");
    }
    return false;
  }

  Dims parse_shape() {
    Dims shape;
    parse_items("(", ")", [&] { shape.push_back(parse_size()); });
    return shape;
  }

  int64_t parse_size() {
    skip_spaces();
    int64_t size = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
    if (error != std::errc() || size < 0) {
      reject("a size from 0 to 2^63 - 1");
    }
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's long integers
    return size;
  }

  std::string parse_string() {
    accept("u");  // Python 2's Unicode strings
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") {
      expect(quote);
    }

    // Errors quote these strings, so control characters must not get into them.
    std::string text;
    while (!rest_.empty() && !rest_.starts_with(quote) && rest_[0] >= ' ' && rest_[0] <= '~') {
      text += rest_[0];
      rest_.remove_prefix(1);
    }
    expect(quote);
    return text;
  }

  // Items between brackets, with commas between them and perhaps after the last.
  template <class ParseItem>
  void parse_items(std::string_view open, std::string_view close, const ParseItem& parse_item) {
    expect(open);
    while (!accept(close)) {
      parse_item();
      if (!accept(",")) {
        expect(close);
        return;
      }
    }
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    const bool found = rest_.starts_with(token);
    rest_.remove_prefix(found ? token.size() : 0);
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) {
      reject(token);
    }
  }

  [[noreturn]] void reject(std::string_view expected) const {
    fail("the header is malformed: expected ", expected, " at character ",
         text_.size() - rest_.size());
  }

  std::string_view text_;
  std::string_view rest_;
};

std::string read_exactly(InputFile& file, size_t count) {
  std::string bytes = file.read(count);
  if (bytes.size() < count) {
    fail("the file is truncated: it ends inside its header");
  }
  return bytes;
}

}  // namespace

NpyHeader read_npy_header(InputFile& file) {
  read_exactly(file, npy_signature.size());

  const std::string version = read_exactly(file, 2);
  const auto major = static_cast<uint8_t>(version[0]);
  const auto minor = static_cast<uint8_t>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    fail("the .npy version must be 1.0, 2.0 or 3.0, got ", major, ".", minor);
  }

  const uint32_t length =
      decode_unsigned(read_exactly(file, major == 1 ? 2 : 4), std::endian::little);
  return DictionaryParser(read_exactly(file, length)).parse();
}

std::string encode_npy_header(const NpyHeader& header) {
  std::string sizes;
  for (const int64_t size : header.shape) {
    sizes += concatenate(sizes.empty() ? "" : ", ", size);
  }
  std::string dictionary = concatenate(
      "{'descr': '", header.descr, "', 'fortran_order': ", header.fortran_order ? "True" : "False",
      ", 'shape': (", sizes, header.shape.size() == 1 ? "," : "", "), }");

  // Spaces and a newline bring the elements to a 64-byte boundary.
  const std::string lead = concatenate(npy_signature, encode_unsigned(1, 2, std::endian::little));
  const int64_t start = std::ssize(lead) + 2;
  const int64_t length = round_up(start + std::ssize(dictionary) + 1, 64) - start;
  dictionary.resize(length - 1, ' ');
  return concatenate(lead, encode_unsigned(length, 2, std::endian::little), dictionary, "\n");
}

}  // namespace stridewise::formats

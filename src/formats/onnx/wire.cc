#include "formats/onnx/wire.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <iterator>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>

namespace stridewise::formats::onnx {
namespace {

[[noreturn]] void fail_as_damaged(std::string_view cause) {
  fail("the file is damaged or is not ONNX: ", cause);
}

void require_type(const Field& field, WireType type) {
  if (field.type != type) {
    fail_as_damaged(concatenate("field ", field.number, " has the wrong wire type"));
  }
}

template <class Decode>
auto checked(const Decode& decode) {
  try {
    return decode();
  } catch (const protozero::end_of_buffer_exception&) {
    fail_as_damaged("it ends in the middle of a field");
  } catch (const protozero::exception&) {
    fail_as_damaged("it is not valid protobuf");
  }
}

/// The field that a message starts with.
Field first_field(std::string_view message) {
  protozero::pbf_reader reader(message.data(), message.size());
  reader.next();

  Field field{.number = reader.tag()};
  size_t payload_size = 0;
  switch (reader.wire_type()) {
    case protozero::pbf_wire_type::varint:
      field.varint = reader.get_int64();
      break;
    case protozero::pbf_wire_type::fixed32:
      field.type = WireType::fixed32;
      payload_size = 4;
      reader.skip();
      break;
    case protozero::pbf_wire_type::fixed64:
      field.type = WireType::fixed64;
      payload_size = 8;
      reader.skip();
      break;
    default:
      field.type = WireType::bytes;
      payload_size = reader.get_view().size();
  }

  field.encoded = message.substr(0, message.size() - reader.length());
  field.payload = field.encoded.substr(field.encoded.size() - payload_size);
  return field;
}

/// Whether a character breaks or reorders the text around it, or has no place in XML.
bool is_disruptive(uint32_t code) {
  return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
         code == 0xfffe || code == 0xffff;
}

/// The length of the character that `text` starts with, or 0 if it is invalid or a control.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) {
    return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  }

  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) {
    return 0;
  }

  uint32_t code = lead & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6 | (next & 0x3f);
  }

  // Below these lie overlong spellings and, in two bytes, the second block of controls.
  constexpr uint32_t lowest[] = {0xa0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool is_valid = code >= lowest[length - 2] && code <= 0x10ffff && !is_surrogate;
  return is_valid && !is_disruptive(code) ? length : 0;
}

}  // namespace

int64_t Field::integer() const {
  require_type(*this, WireType::varint);
  return varint;
}

float Field::real() const {
  require_type(*this, WireType::fixed32);
  float value = 0;
  std::memcpy(&value, payload.data(), sizeof(value));
  return value;
}

std::string_view Field::bytes() const {
  require_type(*this, WireType::bytes);
  return payload;
}

void Field::for_each_integer(FunctionRef<void(int64_t)> visit) const {
  if (type != WireType::bytes) {
    visit(integer());
    return;
  }

  const char* const end = payload.data() + payload.size();
  for (const char* next = payload.data(); next != end;) {
    visit(static_cast<int64_t>(checked([&] { return protozero::decode_varint(&next, end); })));
  }
}

std::string_view Field::fixed_entries(WireType entry_type) const {
  if (type != WireType::bytes) {
    require_type(*this, entry_type);
  }
  if (payload.size() % (entry_type == WireType::fixed32 ? 4 : 8) != 0) {
    fail_as_damaged("a list ends in the middle of a number");
  }
  return payload;
}

void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit) {
  while (!message.empty()) {
    const Field field = checked([&] { return first_field(message); });
    message.remove_prefix(field.encoded.size());
    visit(field);
  }
}

void append_field(std::string& message, uint32_t number, std::string_view bytes) {
  constexpr auto type = static_cast<uint32_t>(protozero::pbf_wire_type::length_delimited);
  protozero::write_varint(std::back_inserter(message), number << 3 | type);
  protozero::write_varint(std::back_inserter(message), bytes.size());
  message += bytes;
}

void check_file_size(int64_t bytes) {
  if (bytes > max_file_bytes) {
    fail("an ONNX file must be smaller than 2 GiB, but this takes at least ", bytes, " bytes");
  }
}

std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";

  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      const auto byte = static_cast<uint8_t>(text[0]);
      result += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace stridewise::formats::onnx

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

}  // namespace stridewise::formats::onnx

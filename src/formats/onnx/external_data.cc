#include "formats/onnx/external_data.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <system_error>

#include "core/fail.h"
#include "formats/onnx/wire.h"
#include "graph/ir/graph.h"

namespace stridewise::formats::onnx {
namespace {

namespace fs = std::filesystem;

struct Reference {
  std::string_view location;
  int64_t offset = 0;
  std::optional<int64_t> length;
};

int64_t parse_count(std::string_view key, std::string_view text) {
  int64_t count = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, count);
  if (error != std::errc{} || stop != end || count < 0) {
    fail("external data's ", key, " must be a number of bytes, got '", printable(text), "'");
  }
  return count;
}

Reference parse_reference(const TensorProto& tensor) {
  Reference reference;
  for (const std::string_view entry : tensor.external_entries()) {
    std::string_view key;
    std::string_view value;
    for_each_field(entry, [&](const Field& field) {
      if (field.number <= 2) {
        (field.number == 1 ? key : value) = field.bytes();
      }
    });

    if (key == "location") {
      reference.location = value;
    } else if (key == "offset") {
      reference.offset = parse_count(key, value);
    } else if (key == "length") {
      reference.length = parse_count(key, value);
    }
  }
  return reference;
}

void check_open(const std::error_code& error) {
  if (error) {
    fail("cannot open: ", error.message());
  }
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

/// The real path of the regular file that `location` names beside the model.
fs::path resolve(const fs::path& model, std::string_view location) {
  // These are refused unseen, so that errors say nothing about which files exist elsewhere.
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
      location.find('\0') != std::string_view::npos) {
    fail("it must be a relative path inside the model's folder");
  }

  std::error_code error;
  const fs::path root = fs::canonical(model.has_parent_path() ? model.parent_path() : ".", error);
  check_open(error);
  fs::path path = fs::canonical(root / relative, error);
  check_open(error);

  // A pipe has no real path.
  const fs::path real_model = fs::canonical(model, error);
  if (!is_inside(path, root) && (error || !is_inside(path, real_model.parent_path()))) {
    fail("it is a link that leads outside the model's folder");
  }
  if (!fs::is_regular_file(path, error)) {
    fail("it is not a regular file");
  }
  return path;
}

enum class Message : uint8_t { model, graph, function, node, attribute, tensor };

/// The ways from a model down to its tensors.
constexpr struct {
  Message parent;
  uint32_t field;
  Message child;
} nesting[] = {
    {Message::model, 7, Message::graph},     {Message::model, 25, Message::function},
    {Message::graph, 1, Message::node},      {Message::graph, 5, Message::tensor},
    {Message::function, 7, Message::node},   {Message::function, 11, Message::attribute},
    {Message::node, 5, Message::attribute},  {Message::attribute, 5, Message::tensor},
    {Message::attribute, 6, Message::graph},
};

std::optional<Message> child_at(Message parent, const Field& field) {
  for (const auto& way : nesting) {
    if (way.parent == parent && way.field == field.number) {
      return way.child;
    }
  }
  return std::nullopt;
}

bool needs_inlining(std::string_view message, Message kind, int depth) {
  // Each graph takes three levels. One that is nested too deeply is left for loading to refuse.
  if (depth > 3 * (graph::max_nesting + 2)) {
    return false;
  }
  if (kind == Message::tensor) {
    // One that is unsupported is left for loading to list with everything else.
    const TensorProto tensor(message);
    return tensor.is_external() && tensor.is_supported();
  }

  bool found = false;
  for_each_field(message, [&](const Field& field) {
    const std::optional<Message> child = child_at(kind, field);
    found = found || (child && needs_inlining(field.bytes(), *child, depth + 1));
  });
  return found;
}

std::string inlined(std::string_view message, Message kind, int depth, TensorReader& reader) {
  if (kind == Message::tensor) {
    const TensorProto tensor(message);
    return with_context(concatenate("tensor '", printable(tensor.name()), "'"),
                        [&] { return tensor.with_raw_data(reader.read(tensor).storage()); });
  }

  std::string result;
  for_each_field(message, [&](const Field& field) {
    const std::optional<Message> child = child_at(kind, field);
    if (child && needs_inlining(field.bytes(), *child, depth + 1)) {
      append_field(result, field.number, inlined(field.bytes(), *child, depth + 1, reader));
    } else {
      result += field.encoded;
    }
    check_file_size(std::ssize(result));
  });
  return result;
}

}  // namespace

Tensor TensorReader::read(const TensorProto& tensor) {
  if (!tensor.is_external() || !model_) {
    return tensor.read();
  }

  const Reference reference = parse_reference(tensor);
  const int64_t bytes = tensor.byte_count();

  return with_context(concatenate("external data '", printable(reference.location), "'"), [&] {
    const fs::path path = resolve(*model_, reference.location);
    std::error_code error;
    const auto file_bytes = static_cast<int64_t>(fs::file_size(path, error));
    check_open(error);

    if (reference.length.value_or(bytes) != bytes) {
      fail("shape ", tensor.shape(), " of ", tensor.dtype(), " takes ", bytes,
           " bytes, but the length is ", *reference.length);
    }
    if (bytes > file_bytes - reference.offset) {
      fail("the tensor takes ", bytes, " bytes from offset ", reference.offset,
           ", but the file has only ", file_bytes);
    }

    bytes_allowed_ += (files_seen_.insert(path).second ? file_bytes : 0) - bytes;
    if (bytes_allowed_ < 0) {
      fail("tensors read more than ", max_repeated_bytes, " bytes of it over again");
    }

    Tensor result = Tensor::empty(tensor.shape(), tensor.dtype());
    std::ifstream file(path, std::ios::binary);
    if (!file.seekg(reference.offset).read(static_cast<char*>(result.data()), bytes)) {
      fail("cannot read it");
    }
    normalize_booleans(result);
    return result;
  });
}

std::vector<std::byte> inline_external_data(std::vector<std::byte> model, const fs::path& path) {
  if (needs_inlining(as_message(model), Message::model, 0)) {
    TensorReader reader(path);
    const std::string whole = inlined(as_message(model), Message::model, 0, reader);
    const std::span bytes = std::as_bytes(std::span(whole));
    model.assign(bytes.begin(), bytes.end());
  }
  return model;
}

}  // namespace stridewise::formats::onnx

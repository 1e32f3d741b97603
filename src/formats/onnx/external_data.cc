#include "formats/onnx/external_data.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <system_error>

#include "core/fail.h"
#include "formats/onnx/messages.h"
#include "formats/onnx/wire.h"
#include "formats/printable.h"
#include "graph/ir/graph.h"

namespace stridewise::formats::onnx {
namespace {

namespace fs = std::filesystem;

int64_t parse_count(std::string_view key, std::string_view text) {
  int64_t count = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, count);
  if (error != std::errc{} || stop != end || count < 0) {
    fail("external data's ", key, " must be a number of bytes, got '", printable(text), "'");
  }
  return count;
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

std::string inlined(std::string_view message, Message kind, int depth,
                    FunctionRef<std::optional<View>(const TensorProto&)> elements) {
  if (kind == Message::tensor) {
    const TensorProto tensor(message);
    return with_context(concatenate("tensor '", printable(tensor.name()), "'"), [&] {
      const std::optional<View> found = elements(tensor);
      return found ? tensor.with_raw_data(found->storage()) : std::string(message);
    });
  }

  std::string result;
  for_each_field(message, [&](const Field& field) {
    const std::optional<Message> child = child_at(kind, field);
    if (child && needs_inlining(field.bytes(), *child, depth + 1)) {
      append_field(result, field.number, inlined(field.bytes(), *child, depth + 1, elements));
    } else {
      result += field.encoded;
    }
    check_file_size(std::ssize(result));
  });
  return result;
}

}  // namespace

Reference::Reference(const TensorProto& tensor) {
  for (const std::string_view entry : tensor.external_entries()) {
    const auto [key, value] = key_and_value(entry);
    if (key == "location") {
      location = value;
    } else if (key == "offset") {
      offset = parse_count(key, value);
    } else if (key == "length") {
      length = parse_count(key, value);
    }
  }
}

Tensor ExternalReader::read(const TensorProto& tensor) {
  // The tensor itself then says why it cannot be read.
  if (!model_ && (files_ == nullptr || files_->empty())) {
    return tensor.read();
  }

  const Reference reference(tensor);
  return with_context(concatenate("external data '", printable(reference.location), "'"), [&] {
    Tensor result =
        model_ ? read_from_disk(tensor, reference) : read_from_memory(tensor, reference);
    normalize_booleans(result);
    return result;
  });
}

Tensor ExternalReader::read_from_disk(const TensorProto& tensor, const Reference& reference) {
  const fs::path path = resolve(*model_, reference.location);
  std::error_code error;
  const auto file_bytes = static_cast<int64_t>(fs::file_size(path, error));
  check_open(error);
  claim(tensor, reference, path, file_bytes);

  Tensor result = Tensor::empty(tensor.shape(), tensor.dtype());
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(reference.offset).read(static_cast<char*>(result.data()), tensor.byte_count())) {
    fail("cannot read it");
  }
  return result;
}

Tensor ExternalReader::read_from_memory(const TensorProto& tensor, const Reference& reference) {
  const auto file = files_->find(reference.location);
  if (file == files_->end()) {
    fail("it is not among the files that were given");
  }
  claim(tensor, reference, file->first, std::ssize(file->second));

  Tensor result = Tensor::empty(tensor.shape(), tensor.dtype());
  std::ranges::copy(file->second.subspan(reference.offset, result.storage().size()),
                    result.storage().begin());
  return result;
}

// Throws unless the file has the tensor's bytes.
void ExternalReader::claim(const TensorProto& tensor, const Reference& reference,
                           const std::string& file, int64_t file_bytes) {
  const int64_t bytes = tensor.byte_count();
  if (reference.length.value_or(bytes) != bytes) {
    fail("shape ", tensor.shape(), " of ", tensor.dtype(), " takes ", bytes,
         " bytes, but the length is ", *reference.length);
  }
  if (bytes > file_bytes - reference.offset) {
    fail("the tensor takes ", bytes, " bytes from offset ", reference.offset,
         ", but the file has only ", file_bytes);
  }

  bytes_allowed_ += (files_seen_.insert(file).second ? file_bytes : 0) - bytes;
  if (bytes_allowed_ < 0) {
    fail("tensors read more than ", max_repeated_bytes, " bytes of it over again");
  }
}

std::string inline_external_data(std::string_view model,
                                 FunctionRef<std::optional<View>(const TensorProto&)> elements) {
  return inlined(model, Message::model, 0, elements);
}

}  // namespace stridewise::formats::onnx

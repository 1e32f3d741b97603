#include "formats/onnx/source.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "formats/onnx/external_data.h"
#include "formats/onnx/wire.h"
#include "stridewise/copy.h"

namespace stridewise::formats::onnx {
namespace {

// For the lengths of enclosing messages, which grow by a few bytes each.
constexpr int64_t inlining_margin_bytes = 16 << 20;

int64_t bytes_in(const WeightTensor& tensor) {
  return std::ssize(tensor.layout().storage());
}

void write_at(const Tensor& file, int64_t offset, const WeightTensor& tensor) {
  const View elements = tensor.read();
  std::ranges::copy(elements.storage(), file.storage().begin() + offset);
}

}  // namespace

Source::Source(std::string_view file, Inside inside, Outside outside)
    : file_bytes_(std::ssize(file)), inside_(std::move(inside)), outside_(std::move(outside)) {
  int64_t start = 0;
  for (const auto& [offset, tensor] : inside_) {
    rest_ += file.substr(start, offset - start);
    start = offset + bytes_in(tensor);
  }
  rest_ += file.substr(start);
  rest_.shrink_to_fit();
}

Tensor Source::model_file() const {
  Tensor file = Tensor::empty(file_bytes_, DType::uint8);
  char* const first = static_cast<char*>(file.data());
  std::string_view rest = rest_;
  int64_t start = 0;
  for (const auto& [offset, tensor] : inside_) {
    rest.remove_prefix(rest.copy(first + start, offset - start));
    write_at(file, offset, tensor);
    start = offset + bytes_in(tensor);
  }
  rest.copy(first + start, rest.size());
  return file;
}

ModelFiles Source::files() const {
  std::map<std::string_view, int64_t> sizes;
  for (const auto& [message, external] : outside_) {
    int64_t& size = sizes[external.location];
    size = std::max(size, external.offset + bytes_in(external.elements));
  }

  ModelFiles files = {model_file(), {}};
  for (const auto& [location, size] : sizes) {
    files.external_data.emplace(location, Tensor::full(size, 0, DType::uint8));
  }
  for (const auto& [message, external] : outside_) {
    write_at(files.external_data.at(external.location), external.offset, external.elements);
  }
  return files;
}

ModelFiles Source::fewest_files() const {
  int64_t total = file_bytes_ + inlining_margin_bytes;
  for (const auto& [message, external] : outside_) {
    total += bytes_in(external.elements);
  }
  if (outside_.empty() || total > max_file_bytes) {
    return files();
  }

  const Tensor file = model_file();
  const std::string_view model = as_message(file.storage());
  const std::string whole = inline_external_data(model, [&](const TensorProto& tensor) {
    const auto found = outside_.find(tensor.message().data() - model.data());
    return found != outside_.end() ? std::optional(found->second.elements.read()) : std::nullopt;
  });
  return {copy(View::from_pointer(whole.data(), DType::uint8, whole.size())), {}};
}

}  // namespace stridewise::formats::onnx

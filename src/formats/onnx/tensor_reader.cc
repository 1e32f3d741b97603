#include "formats/onnx/tensor_reader.h"

#include <algorithm>
#include <utility>

#include "runtime/memory.h"

namespace stridewise::formats::onnx {
namespace {

// The books on a smaller tensor would take as much as leaving it in the file.
constexpr int64_t smallest_cut_out_bytes = 1024;

// The most of a tensor that is in memory twice.
constexpr size_t moved_piece_bytes = 4 << 20;

}  // namespace

Tensor TensorReader::read(const TensorProto& tensor) {
  const char* const message = tensor.message().data();
  if (const auto earlier = by_message_.find(message); earlier != by_message_.end()) {
    return earlier->second;
  }

  if (tensor.is_external()) {
    Tensor data = external_.read(tensor);
    const Reference reference(tensor);
    outside_.emplace(
        message - file_.data(),
        Source::External{std::string(reference.location), reference.offset, share(tensor, data)});
    return data;
  }

  const std::optional<std::string_view> elements = tensor.verbatim_elements();
  if (!elements || std::ssize(*elements) < smallest_cut_out_bytes) {
    return tensor.read();
  }
  Tensor data = cut_out(tensor, *elements);
  inside_.emplace(elements->data() - file_.data(), share(tensor, data));
  return data;
}

Tensor TensorReader::cut_out(const TensorProto& tensor, std::string_view elements) const {
  Tensor data = Tensor::empty(tensor.shape(), tensor.dtype());
  for (size_t start = 0; start < elements.size(); start += moved_piece_bytes) {
    const std::span piece = std::as_bytes(std::span(elements.substr(start, moved_piece_bytes)));
    std::ranges::copy(piece, data.storage().subspan(start).begin());
    if (may_discard_) {
      discard_pages(piece);
    }
  }
  return data;
}

WeightTensor TensorReader::share(const TensorProto& tensor, const Tensor& data) {
  by_message_.emplace(tensor.message().data(), data);
  return by_storage_.emplace(data.storage().data(), WeightTensor::replaceable(data)).first->second;
}

void TensorReader::attach_weights(graph::Graph& graph) const {
  for (graph::Value& value : graph.values) {
    const auto found =
        by_storage_.find(value.constant ? value.constant->storage().data() : nullptr);
    if (found != by_storage_.end() && found->second.dtype() == value.constant->dtype()) {
      const Tensor& data = *value.constant;
      value.weights = found->second.viewed_as(
          found->second.layout().as_strided(data.shape(), data.strides(), data.offset()));
    }
  }
  for (graph::Node& node : graph.nodes) {
    for (graph::Graph& body : node.bodies) {
      attach_weights(body);
    }
  }
}

Source TensorReader::finish(graph::Graph& graph) && {
  attach_weights(graph);
  return {file_, std::move(inside_), std::move(outside_)};
}

}  // namespace stridewise::formats::onnx

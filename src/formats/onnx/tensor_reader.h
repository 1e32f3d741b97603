// Reads the tensors of one model, wherever they lie, and notes where each came from.

#pragma once

#include <map>
#include <string_view>

#include "formats/onnx/external_data.h"
#include "formats/onnx/reader.h"
#include "formats/onnx/source.h"

namespace stridewise::formats::onnx {

class TensorReader {
 public:
  TensorReader(std::string_view file, const ReadOptions& options)
      : file_(file),
        may_discard_(options.may_discard),
        external_(options.path, options.external_data) {}

  /// `tensor` is a part of the file.
  Tensor read(const TensorProto& tensor);

  /// Gives the graph's constants the weights that the source shares with them.
  Source finish(graph::Graph& graph) &&;

 private:
  Tensor cut_out(const TensorProto& tensor, std::string_view elements) const;
  WeightTensor share(const TensorProto& tensor, const Tensor& data);
  void attach_weights(graph::Graph& graph) const;

  std::string_view file_;
  bool may_discard_;
  ExternalReader external_;
  Source::Inside inside_;
  Source::Outside outside_;

  std::map<const char*, Tensor> by_message_;  // A function's are read at each call.
  std::map<const void*, WeightTensor> by_storage_;
};

}  // namespace stridewise::formats::onnx

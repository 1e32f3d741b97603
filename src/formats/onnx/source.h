// A model's files, without a copy of its weights. The large tensors are cut out, and are those that
// the network runs on, so they take no memory once they are packed. See ops/weight_tensor.h.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "ops/weight_tensor.h"
#include "stridewise/model.h"

namespace stridewise::formats::onnx {

class Source {
 public:
  struct External {
    std::string location;
    int64_t offset;
    WeightTensor elements;
  };

  /// By the offset in the file of their elements, and of their TensorProto.
  using Inside = std::map<int64_t, WeightTensor>;
  using Outside = std::map<int64_t, External>;

  /// It does not read the parts of `file` that are `inside`.
  Source(std::string_view file, Inside inside, Outside outside);

  /// As they were read. Bytes of external data that no tensor read are zeros, or are missing at the
  /// end.
  ModelFiles files() const;

  /// The same with the external data moved inside the model, if that is within protobuf's limit.
  ModelFiles fewest_files() const;

 private:
  Tensor model_file() const;

  int64_t file_bytes_;
  std::string rest_;
  Inside inside_;
  Outside outside_;
};

}  // namespace stridewise::formats::onnx

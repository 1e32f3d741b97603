// Shapes, descriptors and tensors.

#ifndef STRIDEWISE_GRAPH_TENSOR_H
#define STRIDEWISE_GRAPH_TENSOR_H

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ascend_string.h"
#include "ge_error_codes.h"
#include "types.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace ge {

/// A size of -1 is unknown, and any -2 makes the rank unknown. Copies share their sizes.
class STRIDEWISE_GE_API Shape {
 public:
  Shape();
  explicit Shape(const std::vector<int64_t>& dims);

  // Moving is copying, so that no shape is ever left without sizes.
  Shape(const Shape&) = default;
  Shape& operator=(const Shape&) = default;

  /// 0 if the rank is unknown.
  size_t GetDimNum() const;
  std::vector<int64_t> GetDims() const { return *dims_; }

  /// 0 if there is no such axis.
  int64_t GetDim(size_t axis) const;
  graphStatus SetDim(size_t axis, int64_t size);

  /// The number of elements, except that it is 0 for a scalar or on overflow, and -1 if unknown.
  int64_t GetShapeSize() const;

 private:
  std::shared_ptr<std::vector<int64_t>> dims_;
};

/// Describes a tensor. Copies are independent.
class STRIDEWISE_GE_API TensorDesc {
 public:
  TensorDesc() = default;
  explicit TensorDesc(const Shape& shape, Format format = FORMAT_ND)
      : dims_(shape.GetDims()),
        format_(format),
        real_dim_count_(static_cast<int64_t>(shape.GetDimNum())) {}
  explicit TensorDesc(const Shape& shape, Format format, DataType type)
      : TensorDesc(shape, format) {
    SetDataType(type);
  }

  void Update(const Shape& shape, Format format = FORMAT_ND) {
    Update(shape, format, DT_FLOAT);
    is_type_stated_ = false;
  }
  void Update(const Shape& shape, Format format, DataType type) {
    SetShape(shape);
    SetFormat(format);
    SetDataType(type);
  }

  Shape GetShape() const { return Shape(dims_); }
  void SetShape(const Shape& shape) { dims_ = shape.GetDims(); }

  graphStatus SetUnknownDimNumShape() {
    dims_.assign(1, UNKNOWN_DIM_NUM);
    return GRAPH_SUCCESS;
  }

  /// The least and the greatest size of each axis. A greatest size of -1 sets no limit.
  graphStatus GetShapeRange(std::vector<std::pair<int64_t, int64_t>>& range) const {
    range = range_;
    return GRAPH_SUCCESS;
  }
  graphStatus SetShapeRange(const std::vector<std::pair<int64_t, int64_t>>& range) {
    range_ = range;
    return GRAPH_SUCCESS;
  }

  Format GetFormat() const { return format_; }
  void SetFormat(Format format) { format_ = format; }

  DataType GetDataType() const { return type_; }
  void SetDataType(DataType type) {
    type_ = type;
    is_type_stated_ = true;
  }

  Placement GetPlacement() const { return placement_; }
  void SetPlacement(Placement placement) { placement_ = placement; }

  /// In bytes. A tensor that is fed must have either 0 or its true size here.
  int64_t GetSize() const { return size_; }
  void SetSize(int64_t size) { size_ = size; }

  // The rest is only stored.

  Shape GetOriginShape() const { return Shape(origin_dims_); }
  void SetOriginShape(const Shape& shape) { origin_dims_ = shape.GetDims(); }

  Format GetOriginFormat() const { return origin_format_; }
  void SetOriginFormat(Format format) { origin_format_ = format; }

  int64_t GetRealDimCnt() const { return real_dim_count_; }
  void SetRealDimCnt(int64_t count) { real_dim_count_ = count; }

  std::string GetName() const { return name_.GetString(); }
  graphStatus GetName(AscendString& name) const {
    name = name_;
    return GRAPH_SUCCESS;
  }
  void SetName(stridewise::graph_mode::Text name) { name_ = name.characters; }

 private:
  friend struct stridewise::graph_mode::Access;

  std::vector<int64_t> dims_;
  std::vector<int64_t> origin_dims_;
  std::vector<std::pair<int64_t, int64_t>> range_;
  Format format_ = FORMAT_ND;
  Format origin_format_ = FORMAT_ND;
  DataType type_ = DT_FLOAT;
  Placement placement_ = kPlacementHost;
  int64_t size_ = 0;
  int64_t real_dim_count_ = 0;
  AscendString name_ = "";
  bool is_type_stated_ = false;  // Clients often describe an output only to give it a format.
};

/// A descriptor and its row-major bytes. Copies share both. Whether the two agree is checked when
/// a graph reads the tensor.
class STRIDEWISE_GE_API Tensor {
 public:
  using DeleteFunc = std::function<void(uint8_t*)>;

  Tensor();
  explicit Tensor(const TensorDesc& desc);
  Tensor(const TensorDesc& desc, const uint8_t* data, size_t size);
  Tensor(const TensorDesc& desc, const std::vector<uint8_t>& data);

  // Moving is copying, as for a shape.
  Tensor(const Tensor&) = default;
  Tensor& operator=(const Tensor&) = default;

  /// A tensor that shares nothing with this one.
  Tensor Clone() const;

  TensorDesc GetTensorDesc() const;
  graphStatus SetTensorDesc(const TensorDesc& desc);

  const uint8_t* GetData() const;
  uint8_t* GetData();
  size_t GetSize() const;

  /// These two copy the bytes.
  graphStatus SetData(const uint8_t* data, size_t size);
  graphStatus SetData(const std::vector<uint8_t>& data);

  /// Adopts the bytes, and passes them to `deleter` when it is done with them.
  graphStatus SetData(uint8_t* data, size_t size, const DeleteFunc& deleter);

  /// Hands the bytes over, and leaves the tensor with none.
  std::unique_ptr<uint8_t[], DeleteFunc> ResetData();

  /// GRAPH_SUCCESS, which is 0, if it holds as many bytes as the descriptor needs.
  graphStatus IsValid() const;

 private:
  std::shared_ptr<stridewise::graph_mode::TensorState> state_;
};

}  // namespace ge
// NOLINTEND(readability-identifier-naming)

#endif

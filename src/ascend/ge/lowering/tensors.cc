#include "ascend/ge/lowering/tensors.h"

#include "ascend/engine/services.h"
#include "ascend/ge/values.h"
#include "ascend/rules/element_types.h"
#include "core/fail.h"
#include "core/shape.h"

namespace stridewise::graph_mode {

DType engine_type(ge::DataType type) {
  const std::optional<DType> dtype = type == ge::DT_INT4 ? DType::int8 : ascend::element_type(type);
  if (!dtype) {
    fail(name_of(type), " is not supported");
  }
  return *dtype;
}

ge::DataType numbered_type(int64_t number) {
  if (number < 0 || number >= ge::DT_MAX) {
    fail(number, " is not the number of a data type");
  }
  return static_cast<ge::DataType>(number);
}

Dims engine_shape(const ge::TensorDesc& desc) {
  const std::vector<int64_t> sizes = desc.GetShape().GetDims();
  if (sizes.size() > max_rank) {
    fail("the rank must be at most ", max_rank, ", got shape ", text_of(sizes));
  }
  return sizes;
}

ge::TensorDesc client_desc(DType dtype, const Dims& shape, ge::Format format, bool is_int4) {
  const ge::Shape sizes(std::vector<int64_t>(shape.begin(), shape.end()));
  ge::TensorDesc desc(sizes, format,
                      is_int4 ? ge::DT_INT4 : numbered_type(ascend::number_of(dtype)));
  desc.SetOriginShape(sizes);
  desc.SetOriginFormat(format);
  desc.SetSize(ge::GetSizeInBytes(element_count(shape), desc.GetDataType()));
  return desc;
}

View elements_of(const ge::Tensor& tensor, std::optional<Tensor>& widened) {
  const ge::TensorDesc desc = tensor.GetTensorDesc();
  const std::span bytes(tensor.GetData(), tensor.GetSize());
  if (desc.GetDataType() != ge::DT_INT4) {
    return {std::as_bytes(bytes), engine_type(desc.GetDataType()), engine_shape(desc)};
  }

  widened =
      ascend::copy_as(View(std::as_bytes(bytes), DType::int4, engine_shape(desc)), DType::int8);
  return *widened;
}

ge::Tensor client_tensor(const Tensor& result, const ge::TensorDesc& desc) {
  if (desc.GetDataType() == ge::DT_INT4) {
    std::vector<uint8_t> packed(desc.GetSize());
    const MutableView codes(std::as_writable_bytes(std::span(packed)), DType::int4, result.shape());
    ascend::cast_into(codes, result);
    return {desc, packed};
  }

  // The deleter's copy of the result is what keeps the memory.
  ge::Tensor tensor(desc);
  tensor.SetData(static_cast<uint8_t*>(result.data()), desc.GetSize(),
                 [result](uint8_t* /*bytes*/) {});
  return tensor;
}

}  // namespace stridewise::graph_mode

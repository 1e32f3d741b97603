#include "ascend/engine/services.h"

#include "formats/output_file.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "stridewise/copy.h"

namespace stridewise::ascend {

Tensor copy_as(const View& source, DType dtype) {
  return source.dtype() == dtype ? copy(source) : convert(source, dtype);
}

void cast_into(const MutableView& target, const View& source) {
  plan_cast(TensorSpec::of(source), TensorSpec::of(target), {}).run({source}, target);
}

Tensor zeros(const Dims& shape, DType dtype) {
  return Tensor::full(shape, Scalar::from_code(dtype, 0), dtype);
}

DType common_type(DType first, DType second) {
  return promoted_type(first, second);
}

graph::TensorType result_type(graph::Op op, const std::vector<graph::TensorType>& operands,
                              const graph::Attributes& attributes) {
  return graph::infer_type(op, operands, attributes);
}

void write_whole(const std::string& path, std::string_view contents) {
  formats::write_file(path, {contents});
}

}  // namespace stridewise::ascend

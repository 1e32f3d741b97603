#include "formats/onnx/tensor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>
#include <optional>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "formats/onnx/unsupported.h"
#include "formats/onnx/wire.h"

namespace stridewise::formats {
namespace onnx {
namespace {

// Elements are copied as files store them.
static_assert(std::endian::native == std::endian::little);

enum TensorField : uint8_t {
  dims = 1,
  data_type = 2,
  segment = 3,
  float_data = 4,
  int32_data = 5,
  int64_data = 7,
  tensor_name = 8,
  raw_data = 9,
  double_data = 10,
  uint64_data = 11,
  external_data = 13,
  data_location = 14,
};

struct ElementType {
  std::optional<DType> dtype;
  std::string_view unsupported_name{};
};

/// In the order of TensorProto.DataType, from 1.
constexpr ElementType element_types[] = {
    {DType::float32},
    {DType::uint8},
    {DType::int8},
    {DType::uint16},
    {DType::int16},
    {DType::int32},
    {DType::int64},
    {std::nullopt, "string"},
    {DType::boolean},
    {DType::float16},
    {DType::float64},
    {DType::uint32},
    {DType::uint64},
    {std::nullopt, "complex64"},
    {std::nullopt, "complex128"},
    {DType::bfloat16},
    {DType::float8_e4m3fn},
    {std::nullopt, "float8_e4m3fnuz"},
    {DType::float8_e5m2},
    {std::nullopt, "float8_e5m2fnuz"},
    {DType::uint4},
    {DType::int4},
    {DType::float4_e2m1},
    {DType::float8_e8m0},
    {std::nullopt, "uint2"},
    {std::nullopt, "int2"},
    {std::nullopt, "float6_e2m3"},
    {std::nullopt, "float6_e3m2"},
};

/// Where a tensor without `raw_data` keeps its elements.
TensorField list_field(DType dtype) {
  switch (dtype) {
    case DType::float32:
      return float_data;
    case DType::float64:
      return double_data;
    case DType::int64:
      return int64_data;
    case DType::uint32:
    case DType::uint64:
      return uint64_data;
    default:
      return int32_data;
  }
}

/// Visits such elements piece by piece, as `raw_data` would hold them. An entry of an integer list
/// has the bits of one element, or of two 4-bit ones.
void for_each_listed_piece(std::string_view message, DType dtype,
                           FunctionRef<void(std::string_view)> visit) {
  const TensorField list = list_field(dtype);
  const size_t entry_bytes = divide_up(element_bits(dtype), 8);

  for_each_field(message, [&](const Field& field) {
    if (field.number != list) {
      return;
    }
    if (list == float_data || list == double_data) {
      visit(field.fixed_entries(list == float_data ? WireType::fixed32 : WireType::fixed64));
      return;
    }
    field.for_each_integer([&](int64_t entry) {
      visit(std::string_view(reinterpret_cast<const char*>(&entry), entry_bytes));
    });
  });
}

}  // namespace

DType element_type(int64_t code) {
  if (code < 1) {
    fail("the element type is missing or invalid");
  }
  if (code > std::ssize(element_types)) {
    throw Unsupported("element type number ", code);
  }

  const ElementType& type = element_types[code - 1];
  if (!type.dtype) {
    throw Unsupported("element type ", type.unsupported_name);
  }
  return *type.dtype;
}

TensorProto::TensorProto(std::string_view message) : message_(message) {
  for_each_field(message, [&](const Field& field) {
    switch (field.number) {
      case dims:
        return field.for_each_integer([&](int64_t size) {
          if (++rank_ <= max_rank) {
            shape_.push_back(size);
          }
        });
      case data_type:
        type_code_ = field.integer();
        return;
      case segment:
        fail("a tensor is stored in segments, which are not supported");
      case tensor_name:
        name_ = field.bytes();
        return;
      case raw_data:
        raw_data_ = field.bytes();
        return;
      case external_data:
        return append(external_entries_, field.bytes());
      case data_location:
        is_external_ = field.integer() != 0;
        return;
    }
  });
}

Dims TensorProto::shape() const {
  if (rank_ > max_rank) {
    throw Unsupported("tensors of more than ", max_rank, " axes");
  }
  return shape_;
}

bool TensorProto::is_supported() const {
  return rank_ <= max_rank && type_code_ >= 1 && type_code_ <= std::ssize(element_types) &&
         element_types[type_code_ - 1].dtype;
}

int64_t TensorProto::byte_count() const {
  // A view that repeats one element checks the shape without needing the memory.
  const std::array<std::byte, 8> element{};
  const View repeated(element, dtype(), shape(), Dims::repeated(shape_.size(), 0));

  const auto bytes = narrow((Wide{repeated.size()} * element_bits(dtype()) + 7) / 8);
  if (!bytes) {
    fail("shape ", shape_, " of ", dtype(), " is too large");
  }
  return *bytes;
}

Tensor TensorProto::read() const {
  const int64_t claimed = byte_count();
  if (is_external_) {
    fail("its data is in another file, which only a model that is loaded by path can use");
  }

  const auto for_each_piece = [&](FunctionRef<void(std::string_view)> visit) {
    raw_data_.empty() ? for_each_listed_piece(message_, dtype(), visit) : visit(raw_data_);
  };

  int64_t present = 0;
  for_each_piece([&](std::string_view piece) { present += std::ssize(piece); });
  if (present != claimed) {
    fail("shape ", shape_, " of ", dtype(), " takes ", claimed, " bytes, but the data has ",
         present);
  }

  Tensor tensor = Tensor::empty(shape_, dtype());
  char* next = reinterpret_cast<char*>(tensor.storage().data());
  for_each_piece(
      [&](std::string_view piece) { next = std::copy(piece.begin(), piece.end(), next); });
  normalize_booleans(tensor);
  return tensor;
}

std::optional<std::string_view> TensorProto::verbatim_elements() const {
  const int64_t claimed = byte_count();
  const TensorField list = list_field(dtype());

  std::string_view last = raw_data_;
  int64_t present = std::ssize(last);
  if (raw_data_.empty() && (list == float_data || list == double_data)) {
    for_each_listed_piece(message_, dtype(), [&](std::string_view piece) {
      last = piece;
      present += std::ssize(piece);
    });
  }
  const bool is_whole = present == claimed && std::ssize(last) == claimed;
  return is_whole && !is_external_ && dtype() != DType::boolean ? std::optional(last)
                                                                : std::nullopt;
}

std::string TensorProto::with_raw_data(std::span<const std::byte> elements) const {
  std::string result;
  for_each_field(message_, [&](const Field& field) {
    if (field.number == dims || field.number == data_type || field.number == tensor_name) {
      result += field.encoded;
    }
  });
  append_field(result, raw_data, as_message(elements));
  return result;
}

void normalize_booleans(const Tensor& tensor) {
  if (tensor.dtype() == DType::boolean) {
    for (std::byte& element : tensor.storage()) {
      element = std::min(element, std::byte{1});
    }
  }
}

}  // namespace onnx

Tensor read_onnx_tensor(std::span<const std::byte> bytes) {
  return onnx::TensorProto(onnx::as_message(bytes)).read();
}

}  // namespace stridewise::formats

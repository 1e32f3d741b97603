#include "formats/npy.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/dtype.h"
#include "core/fail.h"
#include "formats/bytes.h"
#include "formats/codes.h"
#include "formats/npy_header.h"
#include "formats/output_file.h"

namespace stridewise::formats {
namespace {

struct NamedType {
  std::string_view name;
  DType dtype;
};

constexpr std::array<NamedType, 12> named_types = {{
    {"b1", DType::boolean},
    {"i1", DType::int8},
    {"u1", DType::uint8},
    {"i2", DType::int16},
    {"u2", DType::uint16},
    {"i4", DType::int32},
    {"u4", DType::uint32},
    {"i8", DType::int64},
    {"u8", DType::uint64},
    {"f2", DType::float16},
    {"f4", DType::float32},
    {"f8", DType::float64},
}};

std::optional<std::string_view> numpy_name(DType dtype) {
  for (const NamedType& type : named_types) {
    if (type.dtype == dtype) {
      return type.name;
    }
  }
  return std::nullopt;
}

std::string_view describe_unsupported(std::string_view name) {
  switch (name.empty() ? ' ' : name[0]) {
    case 'O':
      return "Python objects";
    case 'c':
      return "complex numbers";
    case 'S':
    case 'U':
      return "strings";
    case 'M':
    case 'm':
      return "dates and times";
    default:
      return "elements of this type";
  }
}

DType element_type(std::string_view descr, std::optional<DType> coded_type,
                   std::string_view type_argument) {
  const std::string_view name = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);

  if (coded_type && !numpy_name(*coded_type)) {
    const int width = code_bytes(*coded_type);
    if (name == concatenate("u", width) || name == concatenate("V", width)) {
      return *coded_type;
    }
  }

  for (const NamedType& type : named_types) {
    if (type.name == name) {
      return type.dtype;
    }
  }

  // ml_dtypes saves this one type as a float, and the others as raw bytes.
  if (name == "f1") {
    return DType::float8_e5m2;
  }
  if (name == "V1" || name == "V2") {
    fail("the elements are raw bytes ('", descr, "'); say what they are with ", type_argument,
         ", as in ", type_argument, " ", name == "V1" ? DType::float8_e4m3fn : DType::bfloat16);
  }
  fail(describe_unsupported(name), " are not supported: the file's type is '", descr, "'");
}

// Checks the header's claim against the file before any memory is spent on it.
Tensor read_elements(InputFile& file, const Dims& shape, DType dtype) {
  int64_t needed = std::ranges::count(shape, 0) > 0 ? 0 : code_bytes(dtype);
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(needed, size, &needed)) {
      fail("shape ", shape, " is too large: its size in bytes overflows 64 bits");
    }
  }

  const auto require_enough = [&](int64_t present) {
    if (present < needed) {
      fail("the file is truncated: its header promises ", needed, " bytes of data, but it holds ",
           present);
    }
  };
  require_enough(file.remaining().value_or(needed));

  Tensor tensor = Tensor::empty(shape, dtype);
  require_enough(static_cast<int64_t>(file.read_into(tensor.storage())));
  return tensor;
}

Tensor reverse_axes(const Tensor& tensor) {
  Dims order = tensor.shape();
  std::iota(order.begin(), order.end(), 0);
  std::ranges::reverse(order);
  return tensor.permute(order);
}

}  // namespace

Tensor read_npy(InputFile& file, std::optional<DType> coded_type, std::string_view type_argument) {
  const NpyHeader header = read_npy_header(file);
  const DType dtype = element_type(header.descr, coded_type, type_argument);

  // Fortran order is the transpose in row-major order.
  Dims shape = header.shape;
  if (header.fortran_order) {
    std::ranges::reverse(shape);
  }

  const Tensor tensor = is_packed(dtype)
                            ? pack_codes(read_elements(file, shape, DType::uint8), dtype)
                            : read_elements(file, shape, dtype);
  if (header.descr.starts_with('>')) {
    swap_bytes(tensor.storage(), code_bytes(dtype));
  }
  return header.fortran_order ? reverse_axes(tensor) : tensor;
}

StagedFile stage_npy(const std::string& path, const View& view) {
  const int width = code_bytes(view.dtype());
  const std::string unsigned_name = concatenate("u", width);
  const std::string descr =
      concatenate(width == 1 ? "|" : "<", numpy_name(view.dtype()).value_or(unsigned_name));

  return StagedFile(
      path, {encode_npy_header({.descr = descr, .shape = view.shape()}), DenseCodes(view).bytes()});
}

}  // namespace stridewise::formats

#include "ascend/ge/values.h"

#include <algorithm>
#include <iterator>

#include "ascend/ge/boundary.h"
#include "core/arithmetic.h"
#include "core/fail.h"

namespace stridewise::graph_mode {

struct TensorState {
  ge::TensorDesc desc;
  std::unique_ptr<uint8_t[], ge::Tensor::DeleteFunc> data;
  size_t size = 0;
};

namespace {

struct Type {
  const char* name;
  int bits;  // 0 if it has no fixed size.
};

// Both tables are in the order of the enumerators.
// clang-format off
constexpr Type types[] = {
    {"FLOAT", 32}, {"FLOAT16", 16}, {"INT8", 8}, {"INT32", 32}, {"UINT8", 8}, {nullptr, 0},
    {"INT16", 16}, {"UINT16", 16}, {"UINT32", 32}, {"INT64", 64}, {"UINT64", 64}, {"DOUBLE", 64},
    {"BOOL", 8}, {"STRING", 0}, {"DUAL_SUB_INT8", 8}, {"DUAL_SUB_UINT8", 8}, {"COMPLEX64", 64},
    {"COMPLEX128", 128}, {"QINT8", 8}, {"QINT16", 16}, {"QINT32", 32}, {"QUINT8", 8},
    {"QUINT16", 16}, {"RESOURCE", 64}, {"STRING_REF", 0}, {"DUAL", 40}, {"VARIANT", 64},
    {"BF16", 16}, {"UNDEFINED", 0}, {"INT4", 4}, {"UINT1", 1}, {"INT2", 2}, {"UINT2", 2},
    {"COMPLEX32", 32}, {"HIFLOAT8", 8}, {"FLOAT8_E5M2", 8}, {"FLOAT8_E4M3FN", 8},
    {"FLOAT8_E8M0", 8}, {"FLOAT6_E3M2", 6}, {"FLOAT6_E2M3", 6}, {"FLOAT4_E2M1", 4},
    {"FLOAT4_E1M2", 4},
};

constexpr const char* format_names[] = {
    "NCHW", "NHWC", "ND", "NC1HWC0", "FRACTAL_Z", "NC1C0HWPAD", "NHWC1C0", "FSR_NCHW",
    "FRACTAL_DECONV", "C1HWNC0", "FRACTAL_DECONV_TRANSPOSE", "FRACTAL_DECONV_SP_STRIDE_TRANS",
    "NC1HWC0_C04", "FRACTAL_Z_C04", "CHWN", "FRACTAL_DECONV_SP_STRIDE8_TRANS", "HWCN",
    "NC1KHKWHWC0", "BN_WEIGHT", "FILTER_HWCK", "HASHTABLE_LOOKUP_LOOKUPS", "HASHTABLE_LOOKUP_KEYS",
    "HASHTABLE_LOOKUP_VALUE", "HASHTABLE_LOOKUP_OUTPUT", "HASHTABLE_LOOKUP_HITS", "C1HWNCoC0", "MD",
    "NDHWC", "FRACTAL_ZZ", "FRACTAL_NZ", "NCDHW", "DHWCN", "NDC1HWC0", "FRACTAL_Z_3D", "CN", "NC",
    "DHWNC", "FRACTAL_Z_3D_TRANSPOSE", "FRACTAL_ZN_LSTM", "FRACTAL_Z_G", "RESERVED", "ALL", "NULL",
    "ND_RNN_BIAS", "FRACTAL_ZN_RNN", "NYUV", "NYUV_A", "NCL", "END",
};
// clang-format on

static_assert(std::size(types) == ge::DT_MAX && std::size(format_names) == ge::FORMAT_END + 1);

Type type_of(ge::DataType type) {
  return type >= 0 && type < ge::DT_MAX ? types[type] : Type{};
}

// For sizes that are not negative. Nothing on overflow.
std::optional<int64_t> product_of(const std::vector<int64_t>& sizes) {
  std::optional<int64_t> count = std::count(sizes.begin(), sizes.end(), 0) > 0 ? 0 : 1;
  for (const int64_t size : sizes) {
    count = count ? narrow(Wide{*count} * size) : std::nullopt;
  }
  return count;
}

bool has_negative(const std::vector<int64_t>& sizes) {
  return std::any_of(sizes.begin(), sizes.end(), [](int64_t size) { return size < 0; });
}

}  // namespace

std::string name_of(ge::DataType type) {
  const char* name = type_of(type).name;
  return name != nullptr ? concatenate("DT_", name) : concatenate("type ", static_cast<int>(type));
}

std::string text_of(const std::vector<int64_t>& list) {
  std::string text;
  for (const int64_t entry : list) {
    text += concatenate(text.empty() ? "" : ", ", entry);
  }
  return "[" + text + "]";
}

std::string text_of(const ge::TensorDesc& desc) {
  return name_of(desc.GetDataType()) + text_of(desc.GetShape().GetDims());
}

bool is_static(const ge::TensorDesc& desc) {
  return !has_negative(desc.GetShape().GetDims());
}

ge::Tensor borrowed(const ge::TensorDesc& desc, void* data, size_t size) {
  ge::Tensor tensor(desc);
  if (tensor.SetData(static_cast<uint8_t*>(data), size, [](uint8_t* /*data*/) {}) != 0) {
    fail("data must not be null for ", size, " bytes");
  }
  return tensor;
}

void check_bytes(const ge::Tensor& tensor) {
  const ge::TensorDesc desc = tensor.GetTensorDesc();
  if (!is_static(desc)) {
    fail("a tensor with data must have no negative size, got ", text_of(desc));
  }

  // A type of no fixed size is left for the operator that reads it to refuse.
  if (ge::GetSizeByDataType(desc.GetDataType()) < 0) {
    return;
  }
  const int64_t bytes =
      ge::GetSizeInBytes(product_of(desc.GetShape().GetDims()).value_or(-1), desc.GetDataType());
  if (bytes < 0) {
    fail(text_of(desc), " is too large");
  }
  if (tensor.GetSize() != static_cast<size_t>(bytes)) {
    fail(text_of(desc), " takes ", bytes, " bytes, but the tensor holds ", tensor.GetSize());
  }
}

}  // namespace stridewise::graph_mode

namespace ge {

namespace graph_mode = stridewise::graph_mode;

int GetSizeByDataType(DataType type) {
  const int bits = graph_mode::type_of(type).bits;
  return bits == 0 ? -1 : bits < 8 ? kDataTypeSizeBitOffset + bits : bits / 8;
}

int64_t GetSizeInBytes(int64_t count, DataType type) {
  const int bits = graph_mode::type_of(type).bits;
  if (count < 0 || bits == 0) {
    return -1;
  }
  return stridewise::narrow((stridewise::Wide{count} * bits + 7) / 8).value_or(-1);
}

const char* GetFormatName(Format format) {
  const int32_t primary = GetPrimaryFormat(format);
  return primary <= FORMAT_END ? graph_mode::format_names[primary] : "UNKNOWN";
}

Shape::Shape() : dims_(std::make_shared<std::vector<int64_t>>()) {}

Shape::Shape(const std::vector<int64_t>& dims) : Shape() {
  const bool has_rank = std::count(dims.begin(), dims.end(), UNKNOWN_DIM_NUM) == 0;
  *dims_ = has_rank ? dims : std::vector<int64_t>{UNKNOWN_DIM_NUM};
}

size_t Shape::GetDimNum() const {
  return std::count(dims_->begin(), dims_->end(), UNKNOWN_DIM_NUM) > 0 ? 0 : dims_->size();
}

int64_t Shape::GetDim(size_t axis) const {
  return axis < dims_->size() ? (*dims_)[axis] : 0;
}

graphStatus Shape::SetDim(size_t axis, int64_t size) {
  if (axis >= dims_->size()) {
    return GRAPH_FAILED;
  }
  (*dims_)[axis] = size;
  return GRAPH_SUCCESS;
}

int64_t Shape::GetShapeSize() const {
  if (dims_->empty()) {
    return 0;
  }
  return graph_mode::has_negative(*dims_) ? -1 : graph_mode::product_of(*dims_).value_or(0);
}

Tensor::Tensor() : state_(std::make_shared<graph_mode::TensorState>()) {}

Tensor::Tensor(const TensorDesc& desc) : Tensor() {
  state_->desc = desc;
}

Tensor::Tensor(const TensorDesc& desc, const uint8_t* data, size_t size) : Tensor(desc) {
  SetData(data, size);
}

Tensor::Tensor(const TensorDesc& desc, const std::vector<uint8_t>& data)
    : Tensor(desc, data.data(), data.size()) {}

Tensor Tensor::Clone() const {
  return {state_->desc, GetData(), GetSize()};
}

TensorDesc Tensor::GetTensorDesc() const {
  return state_->desc;
}

graphStatus Tensor::SetTensorDesc(const TensorDesc& desc) {
  state_->desc = desc;
  return GRAPH_SUCCESS;
}

const uint8_t* Tensor::GetData() const {
  return state_->data.get();
}

uint8_t* Tensor::GetData() {
  return state_->data.get();
}

size_t Tensor::GetSize() const {
  return state_->size;
}

graphStatus Tensor::SetData(const uint8_t* data, size_t size) {
  return graph_mode::guard("SetData", [&] {
    if (data == nullptr && size > 0) {
      stridewise::fail("data must not be null for ", size, " bytes");
    }

    // The old bytes go last, since they may be the ones to copy.
    std::unique_ptr<uint8_t[]> bytes(size > 0 ? new uint8_t[size] : nullptr);
    std::copy_n(data, size, bytes.get());
    state_->data = std::move(bytes);
    state_->size = size;
  });
}

graphStatus Tensor::SetData(const std::vector<uint8_t>& data) {
  return SetData(data.data(), data.size());
}

graphStatus Tensor::SetData(uint8_t* data, size_t size, const DeleteFunc& deleter) {
  return graph_mode::guard("SetData", [&] {
    if (data == nullptr && size > 0) {
      stridewise::fail("data must not be null for ", size, " bytes");
    }
    if (!deleter) {
      stridewise::fail("the deleter must not be empty");
    }
    state_->data = {data, deleter};
    state_->size = size;
  });
}

std::unique_ptr<uint8_t[], Tensor::DeleteFunc> Tensor::ResetData() {
  state_->size = 0;
  return std::move(state_->data);
}

graphStatus Tensor::IsValid() const {
  return graph_mode::guard("IsValid", [&] { graph_mode::check_bytes(*this); });
}

}  // namespace ge

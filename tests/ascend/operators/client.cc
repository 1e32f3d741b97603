#include "client.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <random>

namespace stridewise::ascend {
namespace {

using Bytes = std::vector<uint8_t>;

constexpr uint8_t untouched = 0x5a;

int bits_of(aclDataType type) {
  const bool is_half_byte = type == ACL_INT4 || type == ACL_FLOAT4_E2M1 || type == ACL_FLOAT4_E1M2;
  return is_half_byte ? 4 : static_cast<int>(aclDataTypeSize(type)) * 8;
}

uint64_t encode(aclDataType type, double value) {
  switch (type) {
    case ACL_DOUBLE:
      return std::bit_cast<uint64_t>(value);
    case ACL_FLOAT:
      return std::bit_cast<uint32_t>(static_cast<float>(value));
    case ACL_BF16:
      return encode(ACL_FLOAT, value) >> 16;
    case ACL_FLOAT16:
      return aclFloatToFloat16(static_cast<float>(value));
    default:
      return static_cast<int64_t>(value);
  }
}

double decode(aclDataType type, uint64_t code) {
  switch (type) {
    case ACL_DOUBLE:
      return std::bit_cast<double>(code);
    case ACL_FLOAT:
      return std::bit_cast<float>(static_cast<uint32_t>(code));
    case ACL_BF16:
      return decode(ACL_FLOAT, code << 16);
    case ACL_FLOAT16:
      return aclFloat16ToFloat(static_cast<aclFloat16>(code));
    case ACL_INT8:
    case ACL_INT16:
    case ACL_INT32:
    case ACL_INT64: {
      const int spare_bits = 64 - bits_of(type);
      return static_cast<double>(static_cast<int64_t>(code << spare_bits) >> spare_bits);
    }
    default:
      return static_cast<double>(code);
  }
}

double tolerance_of(aclDataType type) {
  switch (type) {
    case ACL_DOUBLE:
      return 1e-12;
    case ACL_FLOAT:
      return 2e-6;
    case ACL_FLOAT16:
      return 1e-3;
    case ACL_BF16:
      return 8e-3;
    default:
      return 0;
  }
}

// Stores a code as element `place`, and returns the one that was there.
uint64_t exchange(Bytes& bytes, aclDataType type, int64_t place, uint64_t code) {
  const int bits = bits_of(type);
  uint64_t old = 0;
  for (int bit = 0; bit < bits; ++bit) {
    uint8_t& byte = bytes[(place * bits + bit) / 8];
    const int shift = static_cast<int>((place * bits + bit) % 8);
    old |= static_cast<uint64_t>(byte >> shift & 1) << bit;
    byte = (byte & ~(1 << shift)) | (code >> bit & 1) << shift;
  }
  return old;
}

Sizes strides_for(const Sizes& shape, bool is_scattered) {
  Sizes strides(shape.size());
  int64_t stride = is_scattered ? 2 : 1;
  for (size_t step = 0; step < shape.size(); ++step) {
    const size_t axis = is_scattered ? step : shape.size() - 1 - step;
    strides[axis] = stride;
    stride *= shape[axis] + (is_scattered ? 1 : 0);
  }
  return strides;
}

Sizes places_of(const Sizes& shape, const Sizes& strides, int64_t offset) {
  Sizes places(count_of(shape), offset);
  for (size_t element = 0; element < places.size(); ++element) {
    auto rest = static_cast<int64_t>(element);
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      places[element] += rest % shape[axis] * strides[axis];
    }
  }
  return places;
}

}  // namespace

int64_t count_of(const Sizes& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    count *= size;
  }
  return count;
}

Array counting(const Sizes& shape, aclDataType type) {
  Array array = {shape, {}, type};
  for (int64_t value = 1; value <= count_of(shape); ++value) {
    array.values.push_back(static_cast<double>(value));
  }
  return array;
}

Array shuffled(const Sizes& shape) {
  Array array = counting(shape);
  const int64_t half = count_of(shape) / 2;
  for (double& value : array.values) {
    value = (value - static_cast<double>(half)) / 8 - 1.0 / 16;
  }
  std::shuffle(array.values.begin(), array.values.end(), std::minstd_rand(array.values.size()));
  return array;
}

void ok(aclnnStatus status) {
  EXPECT_EQ(status, 0) << aclGetRecentErrMsg();
}

void expect_failure(aclnnStatus status, aclnnStatus expected, const std::string& cause) {
  const std::string message = aclGetRecentErrMsg();
  EXPECT_EQ(status, expected) << cause;
  EXPECT_NE(message.find(cause), std::string::npos) << "no '" << cause << "' in: " << message;
}

void Aclnn::SetUp() {
  ok(aclrtSetDevice(0));
  ok(aclrtCreateStream(&stream));
}

void Aclnn::TearDown() {
  check_tensors();
  for (void* data : allocations_) {
    ok(aclrtFree(data));
  }
  ok(aclrtDestroyStream(stream));
  ok(aclrtResetDevice(0));
}

aclTensor* Aclnn::updated(const Array& before, const Values& after) {
  const Sizes& shape = before.shape;
  const Sizes strides = strides_for(shape, is_scattered);
  const int64_t offset = is_scattered ? 3 : 0;
  const Sizes places = places_of(shape, strides, offset);
  for (const Values& values : {before.values, after}) {
    EXPECT_TRUE(values.empty() || values.size() == places.size()) << "the case is malformed";
  }

  const int64_t length = (places.empty() ? 0 : places.back()) + 4;
  Bytes bytes((length * bits_of(before.type) + 7) / 8, untouched);
  for (size_t element = 0; element < before.values.size(); ++element) {
    exchange(bytes, before.type, places.at(element), encode(before.type, before.values[element]));
  }
  void* const data = allocate(bytes.size());
  ok(aclrtMemcpy(data, bytes.size(), bytes.data(), bytes.size(), ACL_MEMCPY_HOST_TO_DEVICE));

  placed_.push_back({before.with(after), places, bytes, data});
  return tensors_.emplace_back(aclCreateTensor(shape.data(), shape.size(), before.type,
                                               strides.data(), offset, before.format, &length, 1,
                                               data));
}

aclTensor* Aclnn::kept(Array& array) {
  aclTensor* const tensor = out(array.with(Values(count_of(array.shape))));
  placed_.back().destination = &array;
  return tensor;
}

aclTensor* Aclnn::view(void* data, const Sizes& shape, const Sizes& strides, int64_t offset) {
  return tensors_.emplace_back(aclCreateTensor(shape.data(), shape.size(), ACL_FLOAT,
                                               strides.data(), offset, ACL_FORMAT_ND, shape.data(),
                                               shape.size(), data));
}

aclScalar* Aclnn::number(double value, aclDataType type) {
  uint64_t code = encode(type, value);
  aclScalar* const scalar = aclCreateScalar(&code, type);
  destroyers_.emplace_back([=] { return aclDestroyScalar(scalar); });
  return scalar;
}

aclIntArray* Aclnn::list(const Sizes& values) {
  aclIntArray* const array = aclCreateIntArray(values.data(), values.size());
  destroyers_.emplace_back([=] { return aclDestroyIntArray(array); });
  return array;
}

aclBoolArray* Aclnn::flags(std::initializer_list<bool> values) {
  aclBoolArray* const array = aclCreateBoolArray(values.begin(), values.size());
  destroyers_.emplace_back([=] { return aclDestroyBoolArray(array); });
  return array;
}

aclFloatArray* Aclnn::floats(const std::vector<float>& values) {
  aclFloatArray* const array = aclCreateFloatArray(values.data(), values.size());
  destroyers_.emplace_back([=] { return aclDestroyFloatArray(array); });
  return array;
}

aclTensorList* Aclnn::tensors(const std::vector<aclTensor*>& members) {
  for (aclTensor* member : members) {
    std::erase(tensors_, member);
  }
  aclTensorList* const owner = aclCreateTensorList(members.data(), members.size());
  destroyers_.emplace_back([=] { return aclDestroyTensorList(owner); });
  return owner;
}

void* Aclnn::allocate(size_t bytes) {
  ok(aclrtMalloc(&allocations_.emplace_back(), bytes, ACL_MEM_MALLOC_NORMAL_ONLY));
  return allocations_.back();
}

float* Aclnn::upload(const std::vector<float>& values) {
  const size_t bytes = values.size() * sizeof(float);
  void* const data = allocate(bytes);
  ok(aclrtMemcpy(data, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
  return static_cast<float*>(data);
}

std::vector<float> Aclnn::download(const void* data, size_t count) {
  std::vector<float> values(count);
  const size_t bytes = count * sizeof(float);
  ok(aclrtSynchronizeStream(stream));
  ok(aclrtMemcpy(values.data(), bytes, data, bytes, ACL_MEMCPY_DEVICE_TO_HOST));
  return values;
}

aclnnStatus Aclnn::launch(PhaseTwo phase_two) {
  void* const workspace = workspace_size > 0 ? allocate(workspace_size) : nullptr;
  return phase_two(workspace, workspace_size, executor, stream);
}

void Aclnn::run(const Case& where, aclnnStatus planned, PhaseTwo phase_two) {
  const testing::ScopedTrace trace(where.file, where.line, where.name);
  ok(planned);
  if (planned == 0) {
    ok(launch(phase_two));
  }
  check_tensors();
}

void Aclnn::refuse(const Case& where, aclnnStatus status, aclnnStatus expected, const char* cause) {
  const testing::ScopedTrace trace(where.file, where.line, where.name);
  expect_failure(status, expected, cause);
  expect_failure(status, expected, "aclnn" + std::string(where.name) + "GetWorkspaceSize: ");
  check_tensors();
}

void Aclnn::destroy_descriptors() {
  for (const aclTensor* tensor : tensors_) {
    ok(aclDestroyTensor(tensor));
  }
  for (const auto& destroy : destroyers_) {
    ok(destroy());
  }
  tensors_.clear();
  destroyers_.clear();
}

void Aclnn::check_tensors() {
  // In this order, as clients do.
  destroy_descriptors();
  ok(aclrtSynchronizeStream(stream));

  for (auto& [expected, places, before, data, destination] : placed_) {
    Bytes after(before.size());
    ok(aclrtMemcpy(after.data(), after.size(), data, after.size(), ACL_MEMCPY_DEVICE_TO_HOST));

    for (size_t element = 0; element < expected.values.size(); ++element) {
      const double wanted = expected.values[element];
      const double actual =
          decode(expected.type, exchange(after, expected.type, places.at(element), 0));
      exchange(before, expected.type, places[element], 0);
      if (destination != nullptr) {
        destination->values.resize(places.size());
        destination->values[element] = actual;
        continue;
      }

      const double tolerance = tolerance_of(expected.type) * std::max(std::abs(wanted), 1.0);
      if (!(std::abs(actual - wanted) <= tolerance) &&
          !(std::isnan(actual) && std::isnan(wanted))) {
        ADD_FAILURE() << "element " << element << " is " << actual << " and not " << wanted;
      }
    }
    EXPECT_TRUE(after == before) << "memory outside the results was written";
  }
  placed_.clear();
}

}  // namespace stridewise::ascend

#include "ascend/meta/descriptors.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "core/arithmetic.h"
#include "core/shape.h"

namespace stridewise::ascend {
namespace {

int64_t bits_of(aclDataType type) {
  switch (type) {
    case ACL_UINT1:
      return 1;
    case ACL_INT4:
    case ACL_FLOAT4_E2M1:
    case ACL_FLOAT4_E1M2:
      return 4;
    default:
      if (aclDataTypeSize(type) == 0) {
        fail("data type ", static_cast<int>(type), " is unknown, or has no fixed size");
      }
      return static_cast<int64_t>(aclDataTypeSize(type)) * 8;
  }
}

template <class T>
std::vector<T> copy_of(const T* values, uint64_t count, std::string_view name) {
  if (count > std::vector<T>().max_size()) {
    fail(name, " cannot have ", count, " entries");
  }
  return count == 0 ? std::vector<T>() : std::vector<T>(&required(values, name), values + count);
}

void find_reach(aclTensor& tensor) {
  const int64_t bits = bits_of(tensor.type);
  if (element_count(tensor.shape) == 0) {
    return;
  }

  const Reach reach = reach_of(tensor.shape, tensor.strides);
  const Wide lowest = ((Wide{tensor.offset} + reach.lowest) * bits) >> 3;
  const Wide highest = ((Wide{tensor.offset} + reach.highest + 1) * bits - 1) >> 3;
  if (lowest <= -max_reach_bytes || highest >= max_reach_bytes) {
    fail("shape ", tensor.shape, " with strides ", tensor.strides, " and offset ", tensor.offset,
         " leaves the address space");
  }
  tensor.lowest = static_cast<int64_t>(lowest);
  tensor.highest = static_cast<int64_t>(highest);
}

aclTensor describe(const int64_t* shape, uint64_t rank, aclDataType type, const int64_t* strides,
                   int64_t offset, aclFormat format, const int64_t* storage_shape,
                   uint64_t storage_rank, void* data) {
  if (rank > max_rank) {
    fail("the rank must be at most ", max_rank, ", got ", rank);
  }
  const Dims sizes = copy_of(shape, rank, "shape");
  element_count(sizes);

  aclTensor tensor = {
      .type = type,
      .format = format,
      .shape = sizes,
      .strides = strides != nullptr ? Dims(strides, strides + rank) : dense_strides(sizes),
      .offset = offset,
      .storage_shape =
          copy_of(storage_shape, storage_shape != nullptr ? storage_rank : 0, "storage_shape"),
      .data = data};
  find_reach(tensor);
  return tensor;
}

template <class Make>
auto* create(std::string_view call, const Make& make) {
  decltype(make())* descriptor = nullptr;
  guard_aclnn(call, [&] { descriptor = new auto(make()); });
  return descriptor;
}

template <class Array, class T>
Array* create_array(std::string_view call, const T* values, uint64_t count) {
  return create(call, [&] { return Array{copy_of(values, count, "the array")}; });
}

template <class Descriptor>
aclnnStatus destroy(const Descriptor* descriptor) {
  delete descriptor;
  return OK;
}

// One descriptor may be listed twice, as when a tensor is concatenated with itself.
template <class List>
aclnnStatus destroy_list(std::string_view call, const List* list) {
  return guard_aclnn(call, [&] {
    if (list != nullptr) {
      for (const auto* member : std::set(list->begin(), list->end())) {
        delete member;
      }
      delete list;
    }
  });
}

template <class T>
aclnnStatus get(std::string_view call, const aclTensor* tensor, T aclTensor::*field, T* result) {
  return guard_aclnn(call,
                     [&] { required(result, "the result") = required(tensor, "tensor").*field; });
}

template <class List>
aclnnStatus get_list(std::string_view call, const aclTensor* tensor, List aclTensor::*field,
                     int64_t** values, uint64_t* count) {
  return guard_aclnn(call, [&] {
    const List& list = required(tensor, "tensor").*field;
    required(values, "values");
    required(count, "count") = list.size();
    *values = new int64_t[list.size()];
    std::copy(list.begin(), list.end(), *values);
  });
}

template <class Array>
aclnnStatus get_size(std::string_view call, const Array* array, uint64_t* count) {
  return guard_aclnn(call, [&] { required(count, "count") = required(array, "the array").size(); });
}

}  // namespace
}  // namespace stridewise::ascend

using namespace stridewise::ascend;

aclnnStatus aclnnInit(const char* /*configuration_path*/) {
  return OK;
}

aclnnStatus aclnnFinalize() {
  return OK;
}

aclTensor* aclCreateTensor(const int64_t* shape, uint64_t rank, aclDataType type,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storage_shape, uint64_t storage_rank, void* data) {
  return create(__func__, [&] {
    return describe(shape, rank, type, strides, offset, format, storage_shape, storage_rank, data);
  });
}

aclnnStatus aclInitTensor(aclTensor* tensor, const int64_t* shape, uint64_t rank, aclDataType type,
                          const int64_t* strides, int64_t offset, aclFormat format,
                          const int64_t* storage_shape, uint64_t storage_rank, void* data) {
  return guard_aclnn(__func__, [&] {
    required(tensor, "tensor") =
        describe(shape, rank, type, strides, offset, format, storage_shape, storage_rank, data);
  });
}

aclScalar* aclCreateScalar(void* value, aclDataType type) {
  return create(__func__, [&] {
    aclScalar scalar = {type, {}};
    std::memcpy(scalar.bytes.data(), &required(static_cast<std::byte*>(value), "value"),
                stridewise::divide_up(bits_of(type), 8));
    return scalar;
  });
}

aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count) {
  return create_array<aclIntArray>(__func__, values, count);
}

aclFloatArray* aclCreateFloatArray(const float* values, uint64_t count) {
  return create_array<aclFloatArray>(__func__, values, count);
}

aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count) {
  return create_array<aclBoolArray>(__func__, values, count);
}

aclTensorList* aclCreateTensorList(const aclTensor* const* members, uint64_t count) {
  return create_array<aclTensorList>(__func__, members, count);
}

aclScalarList* aclCreateScalarList(const aclScalar* const* members, uint64_t count) {
  return create_array<aclScalarList>(__func__, members, count);
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) {
  return destroy(tensor);
}

aclnnStatus aclDestroyScalar(const aclScalar* scalar) {
  return destroy(scalar);
}

aclnnStatus aclDestroyIntArray(const aclIntArray* array) {
  return destroy(array);
}

aclnnStatus aclDestroyFloatArray(const aclFloatArray* array) {
  return destroy(array);
}

aclnnStatus aclDestroyBoolArray(const aclBoolArray* array) {
  return destroy(array);
}

aclnnStatus aclDestroyTensorList(const aclTensorList* list) {
  return destroy_list(__func__, list);
}

aclnnStatus aclDestroyScalarList(const aclScalarList* list) {
  return destroy_list(__func__, list);
}

aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** values, uint64_t* count) {
  return get_list(__func__, tensor, &aclTensor::shape, values, count);
}

aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** values, uint64_t* count) {
  return get_list(__func__, tensor, &aclTensor::strides, values, count);
}

aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** values, uint64_t* count) {
  return get_list(__func__, tensor, &aclTensor::storage_shape, values, count);
}

aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset) {
  return get(__func__, tensor, &aclTensor::offset, offset);
}

aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format) {
  return get(__func__, tensor, &aclTensor::format, format);
}

aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* type) {
  return get(__func__, tensor, &aclTensor::type, type);
}

aclnnStatus aclGetIntArraySize(const aclIntArray* array, uint64_t* count) {
  return get_size(__func__, array, count);
}

aclnnStatus aclGetFloatArraySize(const aclFloatArray* array, uint64_t* count) {
  return get_size(__func__, array, count);
}

aclnnStatus aclGetBoolArraySize(const aclBoolArray* array, uint64_t* count) {
  return get_size(__func__, array, count);
}

aclnnStatus aclGetTensorListSize(const aclTensorList* list, uint64_t* count) {
  return get_size(__func__, list, count);
}

aclnnStatus aclGetScalarListSize(const aclScalarList* list, uint64_t* count) {
  return get_size(__func__, list, count);
}

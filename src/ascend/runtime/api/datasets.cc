// Buffers, and lists of them.

#include "ascend/runtime/datasets.h"

#include <new>

#include "ascend/runtime/entry.h"

using namespace stridewise::ascend;

aclDataBuffer* aclCreateDataBuffer(void* data, size_t size) {
  return new (std::nothrow) aclDataBuffer{data, size};
}

aclError aclUpdateDataBuffer(aclDataBuffer* buffer, void* data, size_t size) {
  return runtime_call(__func__, [&] { *required(buffer, "buffer") = {data, size}; });
}

aclError aclDestroyDataBuffer(const aclDataBuffer* buffer) {
  return runtime_call(__func__, [&] { delete required(buffer, "buffer"); });
}

void* aclGetDataBufferAddr(const aclDataBuffer* buffer) {
  return buffer != nullptr ? buffer->data : nullptr;
}

size_t aclGetDataBufferSizeV2(const aclDataBuffer* buffer) {
  return buffer != nullptr ? buffer->size : 0;
}

uint32_t aclGetDataBufferSize(const aclDataBuffer* buffer) {
  return static_cast<uint32_t>(aclGetDataBufferSizeV2(buffer));
}

aclmdlDataset* aclmdlCreateDataset() {
  return new (std::nothrow) aclmdlDataset;
}

aclError aclmdlDestroyDataset(const aclmdlDataset* dataset) {
  return runtime_call(__func__, [&] { delete required(dataset, "dataset"); });
}

aclError aclmdlAddDatasetBuffer(aclmdlDataset* dataset, aclDataBuffer* buffer) {
  return runtime_call(__func__, [&] {
    required(dataset, "dataset")->buffers.push_back(required(buffer, "buffer"));
  });
}

size_t aclmdlGetDatasetNumBuffers(const aclmdlDataset* dataset) {
  return dataset != nullptr ? dataset->buffers.size() : 0;
}

aclDataBuffer* aclmdlGetDatasetBuffer(const aclmdlDataset* dataset, size_t index) {
  return index < aclmdlGetDatasetNumBuffers(dataset) ? dataset->buffers[index] : nullptr;
}

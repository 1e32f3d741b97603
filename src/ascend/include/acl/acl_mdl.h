// Offline models, and stream capture.

#ifndef STRIDEWISE_ACL_MDL_H
#define STRIDEWISE_ACL_MDL_H

#include "acl_rt.h"

#define ACL_MAX_DIM_CNT 128
#define ACL_MAX_TENSOR_NAME_LEN 128

// NOLINTBEGIN(readability-identifier-naming, modernize-use-using)
#ifdef __cplusplus
extern "C" {
#endif

// Buffers, and lists of them. Neither owns what it is given.

typedef struct aclDataBuffer aclDataBuffer;
typedef struct aclmdlDataset aclmdlDataset;

ACL_FUNC_VISIBILITY aclDataBuffer* aclCreateDataBuffer(void* data, size_t size);
ACL_FUNC_VISIBILITY aclError aclUpdateDataBuffer(aclDataBuffer* buffer, void* data, size_t size);
ACL_FUNC_VISIBILITY aclError aclDestroyDataBuffer(const aclDataBuffer* buffer);
ACL_FUNC_VISIBILITY void* aclGetDataBufferAddr(const aclDataBuffer* buffer);
ACL_FUNC_VISIBILITY size_t aclGetDataBufferSizeV2(const aclDataBuffer* buffer);
ACL_FUNC_VISIBILITY uint32_t aclGetDataBufferSize(const aclDataBuffer* buffer);

ACL_FUNC_VISIBILITY aclmdlDataset* aclmdlCreateDataset(void);
ACL_FUNC_VISIBILITY aclError aclmdlDestroyDataset(const aclmdlDataset* dataset);
ACL_FUNC_VISIBILITY aclError aclmdlAddDatasetBuffer(aclmdlDataset* dataset, aclDataBuffer* buffer);
ACL_FUNC_VISIBILITY size_t aclmdlGetDatasetNumBuffers(const aclmdlDataset* dataset);

/// Null if there is no such buffer.
ACL_FUNC_VISIBILITY aclDataBuffer* aclmdlGetDatasetBuffer(const aclmdlDataset* dataset,
                                                          size_t index);

// A model is what aclgrphBuildModel gives, or an ONNX file. Nothing refers to its bytes afterwards.

ACL_FUNC_VISIBILITY aclError aclmdlLoadFromMem(const void* model, size_t size, uint32_t* id);
ACL_FUNC_VISIBILITY aclError aclmdlLoadFromFile(const char* path, uint32_t* id);

/// A model finds its own memory. So both sizes are 0, and the next two leave the client's alone.
ACL_FUNC_VISIBILITY aclError aclmdlQuerySize(const char* path, size_t* work_size,
                                             size_t* weight_size);
ACL_FUNC_VISIBILITY aclError aclmdlLoadFromMemWithMem(const void* model, size_t size, uint32_t* id,
                                                      void* work, size_t work_size, void* weights,
                                                      size_t weight_size);
ACL_FUNC_VISIBILITY aclError aclmdlLoadFromFileWithMem(const char* path, uint32_t* id, void* work,
                                                       size_t work_size, void* weights,
                                                       size_t weight_size);

/// Runs that are queued still finish.
ACL_FUNC_VISIBILITY aclError aclmdlUnload(uint32_t id);

/// Each dataset has a buffer of device memory for each input or output, of at least its size.
ACL_FUNC_VISIBILITY aclError aclmdlExecute(uint32_t id, const aclmdlDataset* inputs,
                                           aclmdlDataset* outputs);
ACL_FUNC_VISIBILITY aclError aclmdlExecuteAsync(uint32_t id, const aclmdlDataset* inputs,
                                                aclmdlDataset* outputs, aclrtStream stream);

// A description of a model's inputs and outputs, which stays valid after the model is unloaded.
// For an index out of range, the functions that have no status give 0, "" or "undefined".

typedef struct aclmdlDesc aclmdlDesc;

typedef struct aclmdlIODims {
  char name[ACL_MAX_TENSOR_NAME_LEN];
  size_t dimCount;
  int64_t dims[ACL_MAX_DIM_CNT];
} aclmdlIODims;

ACL_FUNC_VISIBILITY aclmdlDesc* aclmdlCreateDesc(void);
ACL_FUNC_VISIBILITY aclError aclmdlDestroyDesc(aclmdlDesc* description);
ACL_FUNC_VISIBILITY aclError aclmdlGetDesc(aclmdlDesc* description, uint32_t id);

#define STRIDEWISE_ACL_PORT_FUNCTIONS(Port)                                                       \
  ACL_FUNC_VISIBILITY size_t aclmdlGetNum##Port##s(const aclmdlDesc* description);                \
  ACL_FUNC_VISIBILITY size_t aclmdlGet##Port##SizeByIndex(const aclmdlDesc* description,          \
                                                          size_t index);                          \
  ACL_FUNC_VISIBILITY const char* aclmdlGet##Port##NameByIndex(const aclmdlDesc* description,     \
                                                               size_t index);                     \
  ACL_FUNC_VISIBILITY aclDataType aclmdlGet##Port##DataType(const aclmdlDesc* description,        \
                                                            size_t index);                        \
  ACL_FUNC_VISIBILITY aclFormat aclmdlGet##Port##Format(const aclmdlDesc* description,            \
                                                        size_t index);                            \
  ACL_FUNC_VISIBILITY aclError aclmdlGet##Port##Dims(const aclmdlDesc* description, size_t index, \
                                                     aclmdlIODims* dims);                         \
  ACL_FUNC_VISIBILITY aclError aclmdlGet##Port##IndexByName(const aclmdlDesc* description,        \
                                                            const char* name, size_t* index)

STRIDEWISE_ACL_PORT_FUNCTIONS(Input);
STRIDEWISE_ACL_PORT_FUNCTIONS(Output);
#undef STRIDEWISE_ACL_PORT_FUNCTIONS

/// The same as aclmdlGetOutputDims, since a model's shapes never change.
ACL_FUNC_VISIBILITY aclError aclmdlGetCurOutputDims(const aclmdlDesc* description, size_t index,
                                                    aclmdlIODims* dims);

// Stream capture.

typedef void* aclmdlRI;

/// All three behave alike.
typedef enum aclmdlRICaptureMode STRIDEWISE_ACL_INT {
  ACL_MODEL_RI_CAPTURE_MODE_GLOBAL = 0,
  ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL = 1,
  ACL_MODEL_RI_CAPTURE_MODE_RELAXED = 2
} aclmdlRICaptureMode;

typedef enum aclmdlRICaptureStatus STRIDEWISE_ACL_INT {
  ACL_MODEL_RI_CAPTURE_STATUS_NONE = 0,
  ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE = 1,
  ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED = 2
} aclmdlRICaptureStatus;

/// Between these two, the stream's work is recorded and not run.
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode);
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* recording);

/// `recording` may be null.
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureGetInfo(aclrtStream stream,
                                                    aclmdlRICaptureStatus* status,
                                                    aclmdlRI* recording);
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode);

/// Queues all that was recorded, on the addresses that it had then.
ACL_FUNC_VISIBILITY aclError aclmdlRIExecuteAsync(aclmdlRI recording, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError aclmdlRIDestroy(aclmdlRI recording);

#ifdef __cplusplus
}
#endif
// NOLINTEND(readability-identifier-naming, modernize-use-using)

#endif

// Descriptors of the arguments that operators take, and the executors that operators return.
//
// A descriptor copies the numbers that it is given, and never owns a tensor's data. Creators return
// null on failure, and destroyers accept null. After any failure, aclGetRecentErrMsg says why.

#ifndef STRIDEWISE_ACLNN_ACL_META_H
#define STRIDEWISE_ACLNN_ACL_META_H

#include <cstdint>
#include <cstdlib>

#include "../acl/acl_base.h"

#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002
#define ACLNN_ERR_INNER_NULLPTR 561103

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

using aclnnStatus = int32_t;

constexpr aclnnStatus OK = 0;

struct aclTensor;
struct aclScalar;
struct aclIntArray;
struct aclFloatArray;
struct aclBoolArray;
struct aclTensorList;
struct aclScalarList;
struct aclOpExecutor;

/// Element `index` lies `offset + sum(index[axis] * strides[axis])` elements after `data`, which
/// may be null until the tensor is launched. The rank is at most 8, and null `strides` mean
/// row-major. `format` names the axes. The storage shape is kept only for aclGetStorageShape.
ACL_FUNC_VISIBILITY aclTensor* aclCreateTensor(const int64_t* shape, uint64_t rank,
                                               aclDataType type, const int64_t* strides,
                                               int64_t offset, aclFormat format,
                                               const int64_t* storage_shape, uint64_t storage_rank,
                                               void* data);

/// Overwrites a descriptor.
ACL_FUNC_VISIBILITY aclnnStatus aclInitTensor(aclTensor* tensor, const int64_t* shape,
                                              uint64_t rank, aclDataType type,
                                              const int64_t* strides, int64_t offset,
                                              aclFormat format, const int64_t* storage_shape,
                                              uint64_t storage_rank, void* data);

ACL_FUNC_VISIBILITY aclScalar* aclCreateScalar(void* value, aclDataType type);
ACL_FUNC_VISIBILITY aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count);
ACL_FUNC_VISIBILITY aclFloatArray* aclCreateFloatArray(const float* values, uint64_t count);
ACL_FUNC_VISIBILITY aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count);

/// A list owns its members: destroy the list, and not them.
ACL_FUNC_VISIBILITY aclTensorList* aclCreateTensorList(const aclTensor* const* members,
                                                       uint64_t count);
ACL_FUNC_VISIBILITY aclScalarList* aclCreateScalarList(const aclScalar* const* members,
                                                       uint64_t count);

ACL_FUNC_VISIBILITY aclnnStatus aclDestroyTensor(const aclTensor* tensor);
ACL_FUNC_VISIBILITY aclnnStatus aclDestroyScalar(const aclScalar* scalar);
ACL_FUNC_VISIBILITY aclnnStatus aclDestroyIntArray(const aclIntArray* array);
ACL_FUNC_VISIBILITY aclnnStatus aclDestroyFloatArray(const aclFloatArray* array);
ACL_FUNC_VISIBILITY aclnnStatus aclDestroyBoolArray(const aclBoolArray* array);
ACL_FUNC_VISIBILITY aclnnStatus aclDestroyTensorList(const aclTensorList* list);
ACL_FUNC_VISIBILITY aclnnStatus aclDestroyScalarList(const aclScalarList* list);

/// The caller frees the values of these three with `delete[]`.
ACL_FUNC_VISIBILITY aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** values,
                                                uint64_t* count);
ACL_FUNC_VISIBILITY aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** values,
                                                  uint64_t* count);
ACL_FUNC_VISIBILITY aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** values,
                                                   uint64_t* count);

ACL_FUNC_VISIBILITY aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset);
ACL_FUNC_VISIBILITY aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format);
ACL_FUNC_VISIBILITY aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* type);

ACL_FUNC_VISIBILITY aclnnStatus aclGetIntArraySize(const aclIntArray* array, uint64_t* count);
ACL_FUNC_VISIBILITY aclnnStatus aclGetFloatArraySize(const aclFloatArray* array, uint64_t* count);
ACL_FUNC_VISIBILITY aclnnStatus aclGetBoolArraySize(const aclBoolArray* array, uint64_t* count);
ACL_FUNC_VISIBILITY aclnnStatus aclGetTensorListSize(const aclTensorList* list, uint64_t* count);
ACL_FUNC_VISIBILITY aclnnStatus aclGetScalarListSize(const aclScalarList* list, uint64_t* count);

/// A launch consumes an executor, unless this has been called. The caller then destroys it.
ACL_FUNC_VISIBILITY aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor);
ACL_FUNC_VISIBILITY aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor);

// The rest move a tensor to `address` for later launches, keeping its offset. `index` counts the
// operator's tensor parameters: all of them, or only its inputs or its outputs. `tensor` or `list`
// is the descriptor that was planned with, and takes the address too, even if `executor` is null.
// Each function has two spellings.

ACL_FUNC_VISIBILITY aclnnStatus aclSetTensorAddr(aclOpExecutor* executor, size_t index,
                                                 aclTensor* tensor, void* address);
ACL_FUNC_VISIBILITY aclnnStatus aclSetInputTensorAddr(aclOpExecutor* executor, size_t index,
                                                      aclTensor* tensor, void* address);
ACL_FUNC_VISIBILITY aclnnStatus aclSetOutputTensorAddr(aclOpExecutor* executor, size_t index,
                                                       aclTensor* tensor, void* address);

ACL_FUNC_VISIBILITY aclnnStatus aclSetDynamicTensorAddr(aclOpExecutor* executor, size_t index,
                                                        size_t member, aclTensorList* list,
                                                        void* address);
ACL_FUNC_VISIBILITY aclnnStatus aclSetDynamicInputTensorAddr(aclOpExecutor* executor, size_t index,
                                                             size_t member, aclTensorList* list,
                                                             void* address);
ACL_FUNC_VISIBILITY aclnnStatus aclSetDynamicOutputTensorAddr(aclOpExecutor* executor, size_t index,
                                                              size_t member, aclTensorList* list,
                                                              void* address);

ACL_FUNC_VISIBILITY aclnnStatus AclSetTensorAddr(aclOpExecutor* executor, size_t index,
                                                 aclTensor* tensor, void* address);
ACL_FUNC_VISIBILITY aclnnStatus AclSetInputTensorAddr(aclOpExecutor* executor, size_t index,
                                                      aclTensor* tensor, void* address);
ACL_FUNC_VISIBILITY aclnnStatus AclSetOutputTensorAddr(aclOpExecutor* executor, size_t index,
                                                       aclTensor* tensor, void* address);

ACL_FUNC_VISIBILITY aclnnStatus AclSetDynamicTensorAddr(aclOpExecutor* executor, size_t index,
                                                        size_t member, aclTensorList* list,
                                                        void* address);
ACL_FUNC_VISIBILITY aclnnStatus AclSetDynamicInputTensorAddr(aclOpExecutor* executor, size_t index,
                                                             size_t member, aclTensorList* list,
                                                             void* address);
ACL_FUNC_VISIBILITY aclnnStatus AclSetDynamicOutputTensorAddr(aclOpExecutor* executor, size_t index,
                                                              size_t member, aclTensorList* list,
                                                              void* address);

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

#endif

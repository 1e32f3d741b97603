// The runtime: devices, contexts, streams, events and memory.

#ifndef STRIDEWISE_ACL_RT_H
#define STRIDEWISE_ACL_RT_H

#include "acl_base.h"

// NOLINTBEGIN(readability-identifier-naming, modernize-use-using)
#ifdef __cplusplus
extern "C" {
#endif

typedef void* aclrtDrvMemHandle;
typedef void (*aclrtCallback)(void* argument);
typedef void (*aclrtHostFunc)(void* argument);

#define ACL_EVENT_SYNC 0x1U
#define ACL_EVENT_CAPTURE_STREAM_PROGRESS 0x2U
#define ACL_EVENT_TIME_LINE 0x8U
#define ACL_EVENT_EXTERNAL 0x20U
#define ACL_EVENT_IPC 0x40U

#define ACL_STREAM_FAST_LAUNCH 0x1U
#define ACL_STREAM_FAST_SYNC 0x2U
#define ACL_STREAM_PERSISTENT 0x4U
#define ACL_STREAM_HUGE 0x8U
#define ACL_STREAM_CPU_SCHEDULE 0x10U

typedef enum aclrtRunMode STRIDEWISE_ACL_INT { ACL_DEVICE = 0, ACL_HOST = 1 } aclrtRunMode;

typedef enum aclrtMemcpyKind STRIDEWISE_ACL_INT {
  ACL_MEMCPY_HOST_TO_HOST = 0,
  ACL_MEMCPY_HOST_TO_DEVICE = 1,
  ACL_MEMCPY_DEVICE_TO_HOST = 2,
  ACL_MEMCPY_DEVICE_TO_DEVICE = 3,
  ACL_MEMCPY_DEFAULT = 4,
  ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE = 5,
  ACL_MEMCPY_INNER_DEVICE_TO_DEVICE = 6,
  ACL_MEMCPY_INTER_DEVICE_TO_DEVICE = 7
} aclrtMemcpyKind;

typedef enum aclrtMemMallocPolicy STRIDEWISE_ACL_INT {
  ACL_MEM_MALLOC_HUGE_FIRST = 0,
  ACL_MEM_MALLOC_HUGE_ONLY = 1,
  ACL_MEM_MALLOC_NORMAL_ONLY = 2,
  ACL_MEM_MALLOC_HUGE_FIRST_P2P = 3,
  ACL_MEM_MALLOC_HUGE_ONLY_P2P = 4,
  ACL_MEM_MALLOC_NORMAL_ONLY_P2P = 5,
  ACL_MEM_MALLOC_HUGE1G_ONLY = 6,
  ACL_MEM_MALLOC_HUGE1G_ONLY_P2P = 7,
  ACL_MEM_TYPE_LOW_BAND_WIDTH = 0x100,
  ACL_MEM_TYPE_HIGH_BAND_WIDTH = 0x1000,
  ACL_MEM_ACCESS_USER_SPACE_READONLY = 0x100000
} aclrtMemMallocPolicy;

typedef enum aclrtMemAttr STRIDEWISE_ACL_INT {
  ACL_DDR_MEM = 0,
  ACL_HBM_MEM = 1,
  ACL_DDR_MEM_HUGE = 2,
  ACL_DDR_MEM_NORMAL = 3,
  ACL_HBM_MEM_HUGE = 4,
  ACL_HBM_MEM_NORMAL = 5,
  ACL_DDR_MEM_P2P_HUGE = 6,
  ACL_DDR_MEM_P2P_NORMAL = 7,
  ACL_HBM_MEM_P2P_HUGE = 8,
  ACL_HBM_MEM_P2P_NORMAL = 9,
  ACL_HBM_MEM_HUGE1G = 10,
  ACL_HBM_MEM_P2P_HUGE1G = 11
} aclrtMemAttr;

typedef enum aclrtStreamStatus STRIDEWISE_ACL_INT {
  ACL_STREAM_STATUS_COMPLETE = 0,
  ACL_STREAM_STATUS_NOT_READY = 1,
  ACL_STREAM_STATUS_RESERVED = 0xFFFF
} aclrtStreamStatus;

typedef enum aclrtEventStatus STRIDEWISE_ACL_INT {
  ACL_EVENT_STATUS_COMPLETE = 0,
  ACL_EVENT_STATUS_NOT_READY = 1,
  ACL_EVENT_STATUS_RESERVED = 2
} aclrtEventStatus;

/// Numbered the other way round from its neighbours.
typedef enum aclrtEventRecordedStatus STRIDEWISE_ACL_INT {
  ACL_EVENT_RECORDED_STATUS_NOT_READY = 0,
  ACL_EVENT_RECORDED_STATUS_COMPLETE = 1
} aclrtEventRecordedStatus;

typedef enum aclrtEventWaitStatus STRIDEWISE_ACL_INT {
  ACL_EVENT_WAIT_STATUS_COMPLETE = 0,
  ACL_EVENT_WAIT_STATUS_NOT_READY = 1,
  ACL_EVENT_WAIT_STATUS_RESERVED = 0xFFFF
} aclrtEventWaitStatus;

typedef enum aclrtCallbackBlockType STRIDEWISE_ACL_INT {
  ACL_CALLBACK_NO_BLOCK = 0,
  ACL_CALLBACK_BLOCK = 1
} aclrtCallbackBlockType;

typedef enum aclrtMemLocationType STRIDEWISE_ACL_INT {
  ACL_MEM_LOCATION_TYPE_HOST = 0,
  ACL_MEM_LOCATION_TYPE_DEVICE = 1,
  ACL_MEM_LOCATION_TYPE_UNREGISTERED = 2
} aclrtMemLocationType;

typedef enum aclrtMemAllocationType STRIDEWISE_ACL_INT {
  ACL_MEM_ALLOCATION_TYPE_PINNED = 0
} aclrtMemAllocationType;

typedef enum aclrtMemHandleType STRIDEWISE_ACL_INT {
  ACL_MEM_HANDLE_TYPE_NONE = 0
} aclrtMemHandleType;

typedef enum aclrtMemGranularityOptions STRIDEWISE_ACL_INT {
  ACL_RT_MEM_ALLOC_GRANULARITY_MINIMUM = 0,
  ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED = 1,
  ACL_RT_MEM_ALLOC_GRANULARITY_UNDEF = 0xFFFF
} aclrtMemGranularityOptions;

typedef struct aclrtMemLocation {
  uint32_t id;
  aclrtMemLocationType type;
} aclrtMemLocation;

typedef struct aclrtPhysicalMemProp {
  aclrtMemHandleType handleType;
  aclrtMemAllocationType allocationType;
  aclrtMemAttr memAttr;
  aclrtMemLocation location;
  uint64_t reserve;
} aclrtPhysicalMemProp;

// The library. It also works before aclInit and after aclFinalize.

/// Counts its calls, and ignores the path.
ACL_FUNC_VISIBILITY aclError aclInit(const char* config_path);

/// Waits for all queued work and sets the count to zero.
ACL_FUNC_VISIBILITY aclError aclFinalize(void);

/// Takes one from the count, and finalises at zero. `count`, unless null, receives what is left.
ACL_FUNC_VISIBILITY aclError aclFinalizeReference(uint64_t* count);

ACL_FUNC_VISIBILITY aclError aclrtGetVersion(int32_t* major, int32_t* minor, int32_t* patch);
ACL_FUNC_VISIBILITY aclError aclrtGetRunMode(aclrtRunMode* mode);

// Devices and contexts. Each thread has a current context, and so a current device.

ACL_FUNC_VISIBILITY aclError aclrtGetDeviceCount(uint32_t* count);

/// Makes the device's default context current.
ACL_FUNC_VISIBILITY aclError aclrtSetDevice(int32_t device);

ACL_FUNC_VISIBILITY aclError aclrtGetDevice(int32_t* device);

/// Waits for the device's work, and undoes one aclrtSetDevice. If that was the last, it releases
/// the default context and that context's streams.
ACL_FUNC_VISIBILITY aclError aclrtResetDevice(int32_t device);

/// Undoes them all.
ACL_FUNC_VISIBILITY aclError aclrtResetDeviceForce(int32_t device);
ACL_FUNC_VISIBILITY aclError aclrtSynchronizeDevice(void);
ACL_FUNC_VISIBILITY aclError aclrtDeviceCanAccessPeer(int32_t* can_access, int32_t device,
                                                      int32_t peer);
ACL_FUNC_VISIBILITY aclError aclrtDeviceEnablePeerAccess(int32_t peer, uint32_t flags);
ACL_FUNC_VISIBILITY aclError aclrtDeviceDisablePeerAccess(int32_t peer);

/// Also makes the new context current.
ACL_FUNC_VISIBILITY aclError aclrtCreateContext(aclrtContext* context, int32_t device);

ACL_FUNC_VISIBILITY aclError aclrtDestroyContext(aclrtContext context);
ACL_FUNC_VISIBILITY aclError aclrtSetCurrentContext(aclrtContext context);
ACL_FUNC_VISIBILITY aclError aclrtGetCurrentContext(aclrtContext* context);

// Streams run their work in order. A null stream is the current context's default one.
// A timeout is in milliseconds: 0 only looks, and -1 waits for ever.

ACL_FUNC_VISIBILITY aclError aclrtCreateStream(aclrtStream* stream);

/// The priority, from 0 to 7, and the flags have no effect.
ACL_FUNC_VISIBILITY aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t priority,
                                                         uint32_t flags);

/// Waits for the stream's work first.
ACL_FUNC_VISIBILITY aclError aclrtDestroyStream(aclrtStream stream);

/// Discards the work that has not started.
ACL_FUNC_VISIBILITY aclError aclrtDestroyStreamForce(aclrtStream stream);

/// Returns the first failure in the stream's work since it was last synchronised.
ACL_FUNC_VISIBILITY aclError aclrtSynchronizeStream(aclrtStream stream);

ACL_FUNC_VISIBILITY aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout);
ACL_FUNC_VISIBILITY aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status);

// Events. A wait is for the record that was the latest when the wait was called.

ACL_FUNC_VISIBILITY aclError aclrtCreateEvent(aclrtEvent* event);
ACL_FUNC_VISIBILITY aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flags);
ACL_FUNC_VISIBILITY aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flags);
ACL_FUNC_VISIBILITY aclError aclrtDestroyEvent(aclrtEvent event);
ACL_FUNC_VISIBILITY aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream);

/// Holds back the stream, not the caller.
ACL_FUNC_VISIBILITY aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event);

ACL_FUNC_VISIBILITY aclError aclrtSynchronizeEvent(aclrtEvent event);
ACL_FUNC_VISIBILITY aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeout);
ACL_FUNC_VISIBILITY aclError aclrtQueryEventStatus(aclrtEvent event,
                                                   aclrtEventRecordedStatus* status);

/// Whether every stream that was told to wait for the event has got past it.
ACL_FUNC_VISIBILITY aclError aclrtQueryEventWaitStatus(aclrtEvent event,
                                                       aclrtEventWaitStatus* status);

/// The older form of aclrtQueryEventStatus.
ACL_FUNC_VISIBILITY aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus* status);

ACL_FUNC_VISIBILITY aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start,
                                                   aclrtEvent end);

// The program's own functions, in stream order.

/// Runs `function` on the stream's thread.
ACL_FUNC_VISIBILITY aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc function,
                                                 void* argument);

/// Hands `function` to the stream's subscriber, which runs it inside aclrtProcessReport.
ACL_FUNC_VISIBILITY aclError aclrtLaunchCallback(aclrtCallback function, void* argument,
                                                 aclrtCallbackBlockType blocking,
                                                 aclrtStream stream);

/// `thread` is a pthread_t.
ACL_FUNC_VISIBILITY aclError aclrtSubscribeReport(uint64_t thread, aclrtStream stream);

ACL_FUNC_VISIBILITY aclError aclrtUnSubscribeReport(uint64_t thread, aclrtStream stream);

/// Waits for a callback, then runs all that are due.
ACL_FUNC_VISIBILITY aclError aclrtProcessReport(int32_t timeout);

// Memory. Sizes are in bytes.

/// Rounds the size up to a multiple of 32, and adds 32 spare bytes.
ACL_FUNC_VISIBILITY aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy policy);

ACL_FUNC_VISIBILITY aclError aclrtMallocCached(void** pointer, size_t size,
                                               aclrtMemMallocPolicy policy);

/// Adds no spare bytes.
ACL_FUNC_VISIBILITY aclError aclrtMallocAlign32(void** pointer, size_t size,
                                                aclrtMemMallocPolicy policy);

ACL_FUNC_VISIBILITY aclError aclrtFree(void* pointer);
ACL_FUNC_VISIBILITY aclError aclrtMallocHost(void** pointer, size_t size);
ACL_FUNC_VISIBILITY aclError aclrtFreeHost(void* pointer);

/// Every attribute names the current device's one pool.
ACL_FUNC_VISIBILITY aclError aclrtGetMemInfo(aclrtMemAttr attribute, size_t* free, size_t* total);

/// These two have nothing to do, since the memory is coherent.
ACL_FUNC_VISIBILITY aclError aclrtMemFlush(void* pointer, size_t size);

ACL_FUNC_VISIBILITY aclError aclrtMemInvalidate(void* pointer, size_t size);

// Copies and fills. `capacity` is the room at the destination, and `count` must not exceed it.

ACL_FUNC_VISIBILITY aclError aclrtMemcpy(void* destination, size_t capacity, const void* source,
                                         size_t count, aclrtMemcpyKind kind);
ACL_FUNC_VISIBILITY aclError aclrtMemcpyAsync(void* destination, size_t capacity,
                                              const void* source, size_t count,
                                              aclrtMemcpyKind kind, aclrtStream stream);

/// Copies `height` rows of `width` bytes. A pitch is the distance from one row to the next.
ACL_FUNC_VISIBILITY aclError aclrtMemcpy2d(void* destination, size_t destination_pitch,
                                           const void* source, size_t source_pitch, size_t width,
                                           size_t height, aclrtMemcpyKind kind);

ACL_FUNC_VISIBILITY aclError aclrtMemcpy2dAsync(void* destination, size_t destination_pitch,
                                                const void* source, size_t source_pitch,
                                                size_t width, size_t height, aclrtMemcpyKind kind,
                                                aclrtStream stream);

/// Fills host or device memory with the low byte of `value`.
ACL_FUNC_VISIBILITY aclError aclrtMemset(void* destination, size_t capacity, int32_t value,
                                         size_t count);

ACL_FUNC_VISIBILITY aclError aclrtMemsetAsync(void* destination, size_t capacity, int32_t value,
                                              size_t count, aclrtStream stream);

// Virtual memory: reserve addresses, allocate physical memory, then map the one onto the other.

ACL_FUNC_VISIBILITY aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp* properties,
                                                              aclrtMemGranularityOptions option,
                                                              size_t* granularity);

/// An alignment of 0 means the granularity. `expected` must be null.
ACL_FUNC_VISIBILITY aclError aclrtReserveMemAddress(void** pointer, size_t size, size_t alignment,
                                                    void* expected, uint64_t flags);

ACL_FUNC_VISIBILITY aclError aclrtReleaseMemAddress(void* pointer);
ACL_FUNC_VISIBILITY aclError aclrtMallocPhysical(aclrtDrvMemHandle* handle, size_t size,
                                                 const aclrtPhysicalMemProp* properties,
                                                 uint64_t flags);

/// The memory lasts until it is also unmapped.
ACL_FUNC_VISIBILITY aclError aclrtFreePhysical(aclrtDrvMemHandle handle);

/// `offset` is into the physical memory.
ACL_FUNC_VISIBILITY aclError aclrtMapMem(void* pointer, size_t size, size_t offset,
                                         aclrtDrvMemHandle handle, uint64_t flags);

ACL_FUNC_VISIBILITY aclError aclrtUnmapMem(void* pointer);

#ifdef __cplusplus
}
#endif
// NOLINTEND(readability-identifier-naming, modernize-use-using)

#endif

// Devices, memory, settings and exit, without checked mode.

#include <sys/mman.h>
#include <sys/wait.h>

#include <cstdio>
#include <thread>

#include "ascend/runtime/product.h"
#include "fixture.h"

namespace stridewise::ascend {
namespace {

using AclDevices = Device;
using AclMemory = Device;
using AclExit = Device;

constexpr size_t gibibyte = size_t{1} << 30;

[[gnu::constructor]] void set_environment() {
  setenv("STRIDEWISE_CHECK", "0", 1);
  setenv("STRIDEWISE_DEVICE_COUNT", "2", 1);
  setenv("STRIDEWISE_DEVICE_MEMORY", "4G", 1);
}

size_t free_memory(aclrtMemAttr attribute = ACL_HBM_MEM) {
  size_t free = 0;
  size_t total = 0;
  ok(aclrtGetMemInfo(attribute, &free, &total));
  EXPECT_EQ(total, 4 * gibibyte);
  return free;
}

int current_device() {
  int32_t device = -1;
  return aclrtGetDevice(&device) == ACL_SUCCESS ? device : -1;
}

TEST(AclLibrary, CountsInitialisations) {
  uint64_t count = 9;
  ok(aclInit(nullptr));
  ok(aclInit("absent.json"));
  ok(aclFinalizeReference(&count));
  EXPECT_EQ(count, 1U);
  ok(aclFinalize());
  ok(aclFinalizeReference(&count));
  EXPECT_EQ(count, 0U);
}

TEST(AclLibrary, DescribesItself) {
  int32_t version[3] = {};
  aclrtRunMode mode = ACL_DEVICE;
  ok(aclrtGetVersion(&version[0], &version[1], &version[2]));
  ok(aclrtGetRunMode(&mode));
  EXPECT_EQ(concatenate(version[0], ".", version[1], ".", version[2]), "1.15.0");
  EXPECT_EQ(mode, ACL_HOST);

  EXPECT_EQ(aclDataTypeSize(ACL_BF16), 2U);
  EXPECT_EQ(aclDataTypeSize(ACL_COMPLEX128), 16U);
  EXPECT_EQ(aclDataTypeSize(ACL_STRING), 0U);
  EXPECT_EQ(aclFloatToFloat16(2049), 0x6800);
  EXPECT_EQ(aclFloatToFloat16(2051), 0x6802);
  EXPECT_EQ(aclFloat16ToFloat(0xc100), -2.5F);
}

TEST(AclLibrary, KeepsAMessagePerThread) {
  refused(aclrtGetDeviceCount(nullptr), ACL_ERROR_INVALID_PARAM,
          "aclrtGetDeviceCount: count must not be null");
  std::thread([] { EXPECT_STREQ(aclGetRecentErrMsg(), ""); }).join();
}

TEST(AclProducts, AreFoundByFamilyOrLine) {
  const auto summary = [](std::string_view name) {
    const Product product = find_product(name, "the name");
    EXPECT_TRUE(product.supports(DType::float16));
    return concatenate(product.name, ", ", product.line,
                       product.supports(DType::bfloat16) ? ", bfloat16" : "",
                       product.supports(DType::float4_e2m1) ? ", narrow" : "");
  };
  EXPECT_EQ(summary("ascend950pr"), "Ascend950PR, Ascend 950PR and 950DT, bfloat16, narrow");
  EXPECT_EQ(summary("Ascend910_9372"), "Ascend910_9372, Atlas A3, bfloat16");
  EXPECT_EQ(summary("ASCEND910B4"), "Ascend910B4, Atlas A2, bfloat16");
  EXPECT_EQ(summary("atlas a2"), "Ascend910B1, Atlas A2, bfloat16");
  EXPECT_EQ(summary("Ascend310B4"), "Ascend310B4, Atlas 200I/500 A2 inference");
  EXPECT_EQ(summary("Atlas inference"), "Ascend310P3, Atlas inference");
  EXPECT_EQ(summary("Ascend910A"), "Ascend910A, Atlas training");
  EXPECT_THROW(summary("Ascend910Bogus"), Error);
}

// In a new process, prints the chip's name and exits with 0 if a device can be set.
void start_with(const char* variable, const char* value) {
  setenv(variable, value, 1);
  std::fprintf(stderr, "chip '%s'", aclrtGetSocName());
  std::exit(aclrtSetDevice(0) == ACL_SUCCESS ? 0 : 1);
}

void expect_start(const char* variable, const char* value, int status, const char* output) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(start_with(variable, value), testing::ExitedWithCode(status), output);
}

TEST(AclSettings, AreCheckedAtTheFirstCall) {
  expect_start("STRIDEWISE_SOC", "", 0, "chip 'Ascend950'");
  expect_start("STRIDEWISE_SOC", "ascend310p3", 0, "chip 'Ascend310P3'");
  expect_start("STRIDEWISE_SOC", "H100", 1, "SOC must be one of Ascend950.*910A.*'H100'\nchip ''");
  expect_start("STRIDEWISE_DEVICE_COUNT", "0", 1, "^chip");
  expect_start("STRIDEWISE_DEVICE_COUNT", "two", 1, "COUNT must be from 0 to 64; got 'two'");
  expect_start("STRIDEWISE_DEVICE_MEMORY", "1.5G", 1, "MEMORY must be a positive number");
  expect_start("STRIDEWISE_DEVICE_MEMORY", "99999999999T", 1, "MEMORY must be a positive number");
  expect_start("STRIDEWISE_CHECK", "yes", 1, "CHECK must be 0 or 1");
}

TEST_F(AclDevices, ArePeers) {
  uint32_t count = 0;
  int32_t can_access = 0;
  ok(aclrtGetDeviceCount(&count));
  EXPECT_EQ(count, 2U);
  refused(aclrtSetDevice(2), ACL_ERROR_RT_INVALID_DEVICEID, "no device 2");

  ok(aclrtDeviceCanAccessPeer(&can_access, 0, 1));
  EXPECT_EQ(can_access, 1);
  ok(aclrtDeviceEnablePeerAccess(1, 0));
  ok(aclrtDeviceDisablePeerAccess(1));
  refused(aclrtDeviceEnablePeerAccess(0, 0), ACL_ERROR_INVALID_PARAM, "not a peer");
}

TEST_F(AclDevices, FollowEachThreadsContext) {
  aclrtContext first = nullptr;
  aclrtContext second = nullptr;
  aclrtStream owned = nullptr;
  ok(aclrtGetCurrentContext(&first));
  ok(aclrtCreateContext(&second, 1));
  ok(aclrtCreateStreamWithConfig(&owned, 7, ACL_STREAM_FAST_LAUNCH));
  refused(aclrtCreateStreamWithConfig(&owned, 8, 0), ACL_ERROR_INVALID_PARAM, "priority");

  std::thread([&] {
    EXPECT_EQ(current_device(), -1);
    ok(aclrtFree(unowned_memory(1)));
    ok(aclrtSetCurrentContext(first));
    EXPECT_EQ(current_device(), 0);
  }).join();
  EXPECT_EQ(current_device(), 1);

  refused(aclrtDestroyContext(first), ACL_ERROR_INVALID_PARAM, "default context");
  ok(aclrtDestroyContext(second));
  refused(aclrtGetCurrentContext(&second), ACL_ERROR_RT_CONTEXT_NULL, "no context");
  refused(aclrtSynchronizeStream(owned), ACL_ERROR_RT_INVALID_HANDLE, "released");
}

TEST_F(AclDevices, WorkAfterFinalizingAndKeepMemoryAfterOneReset) {
  uint8_t* bytes = upload({1});
  ok(aclrtSetDevice(0));
  ok(aclFinalize());
  ok(increment(bytes, stream));
  ok(aclrtDestroyStream(other));
  ok(aclrtResetDeviceForce(0));

  EXPECT_EQ(current_device(), -1);
  refused(aclrtDestroyStream(stream), ACL_ERROR_RT_INVALID_HANDLE, "released");
  EXPECT_EQ(download(bytes, 1), Bytes{2});
}

TEST_F(AclMemory, IsCountedPerDevice) {
  void* exact = nullptr;
  uint8_t* spare = unowned_memory(33);
  ok(aclrtMallocAlign32(&exact, 33, ACL_MEM_MALLOC_NORMAL_ONLY));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(spare) % 64, 0U);
  EXPECT_EQ(free_memory(), 4 * gibibyte - 96 - 64);

  ok(aclrtSetDevice(1));
  EXPECT_EQ(free_memory(ACL_DDR_MEM), 4 * gibibyte);
  ok(aclrtFree(spare));
  ok(aclrtFree(exact));
  ok(aclrtSetDevice(0));
  EXPECT_EQ(free_memory(), 4 * gibibyte);
}

TEST_F(AclMemory, CostsNothingUntilTouchedAndRunsOut) {
  uint8_t* large = unowned_memory(3 * gibibyte);
  unsigned char is_resident = 1;
  EXPECT_EQ(mincore(large + gibibyte, 1, &is_resident), 0);
  EXPECT_EQ(is_resident, 0);

  void* more = large;
  refused(aclrtMallocCached(&more, gibibyte, ACL_MEM_MALLOC_HUGE_ONLY),
          ACL_ERROR_RT_MEMORY_ALLOCATION, "device 0 is out of memory");
  EXPECT_EQ(more, nullptr);
  refused(aclrtMallocHost(&more, SIZE_MAX), ACL_ERROR_RT_MEMORY_ALLOCATION, "address space");
  ok(aclrtFree(large));
  ok(aclrtFree(unowned_memory(gibibyte)));
}

TEST_F(AclMemory, IsFreedOnlyByItsOwnPointerAndCall) {
  uint8_t* bytes = unowned_memory(0);
  ok(aclrtFree(nullptr));
  refused(aclrtFree(bytes + 1), ACL_ERROR_INVALID_PARAM, "not the start");
  refused(aclrtFreeHost(bytes), ACL_ERROR_INVALID_PARAM, "wrong call");
  ok(aclrtFree(bytes));
  refused(aclrtFree(bytes), ACL_ERROR_INVALID_PARAM, "not memory that the runtime has allocated");
}

TEST_F(AclMemory, IsCopiedInRowsAndFilled) {
  const Bytes rows = {1, 2, 3, 4, 5, 6};
  uint8_t* bytes = upload(Bytes(8));
  ok(aclrtMemset(bytes, 8, 0x109, 7));
  ok(aclrtMemcpy2d(bytes + 1, 4, rows.data(), 3, 2, 2, ACL_MEMCPY_HOST_TO_DEVICE));
  ok(aclrtMemcpy2dAsync(bytes, 4, rows.data() + 2, 3, 1, 2, ACL_MEMCPY_DEFAULT, stream));
  ok(aclrtMemFlush(bytes, 8));
  ok(aclrtMemInvalidate(bytes, 8));
  ok(aclrtMemcpy(nullptr, 0, nullptr, 0, ACL_MEMCPY_DEFAULT));

  const aclError invalid = ACL_ERROR_INVALID_PARAM;
  refused(aclrtMemcpy(bytes, 5, rows.data(), 6, ACL_MEMCPY_DEFAULT), invalid, "room for 5");
  refused(aclrtMemsetAsync(bytes, 5, 0, 6, stream), invalid, "room for 5");
  refused(aclrtMemcpy(bytes, 1, nullptr, 1, ACL_MEMCPY_DEFAULT), invalid, "source must not");
  refused(aclrtMemcpy(bytes, 1, bytes, 1, aclrtMemcpyKind{8}), invalid, "kind");
  refused(aclrtMemcpy2d(bytes, 1, bytes, 2, 2, 2, ACL_MEMCPY_DEFAULT), invalid, "pitch");
  refused(aclrtMemcpy2d(bytes, 9, bytes, 9, 1, SIZE_MAX, ACL_MEMCPY_DEFAULT), invalid, "space");
  EXPECT_EQ(download(bytes, 8), (Bytes{3, 1, 2, 9, 6, 4, 5, 0}));
}

TEST_F(AclMemory, ForgivesWhatCheckedModeReports) {
  uint8_t* bytes = upload({1});
  uint8_t host = 0;
  ++bytes[0];
  ok(aclrtMemcpy(&host, 1, bytes, 1, ACL_MEMCPY_HOST_TO_DEVICE));
  ok(increment(&host, stream));
  ok(increment(bytes, stream, 0, 1000));
  EXPECT_EQ(download(bytes, 1), Bytes{3});
  EXPECT_EQ(host, 3);

  Gate gate(stream);
  uint8_t* scratch = unowned_memory(1);
  ok(aclrtMemsetAsync(scratch, 1, 7, 1, stream));
  ok(aclrtMemcpyAsync(&host, 1, scratch, 1, ACL_MEMCPY_DEVICE_TO_HOST, stream));
  ok(aclrtFree(scratch));
  gate.open();
  ok(aclrtSynchronizeStream(stream));
  EXPECT_EQ(host, 7);
}

TEST_F(AclMemory, KeepsItsContentsWhereverItIsMapped) {
  const Pool pool;
  EXPECT_EQ(free_memory(), 4 * gibibyte - 2 * pool.granule);
  ok(pool.map(0, pool.first));
  ok(pool.map(1, pool.second));
  ok(aclrtMemsetAsync(pool.base + pool.granule - 1, 2, 7, 2, stream));

  ok(aclrtUnmapMem(pool.base + pool.granule));
  ok(pool.map(3, pool.second));
  EXPECT_EQ(download(pool.base + 3 * pool.granule, 2), (Bytes{7, 0}));

  const aclError invalid = ACL_ERROR_INVALID_PARAM;
  refused(pool.map(0, pool.second), invalid, "overlap");
  refused(pool.map(4, pool.second), invalid, "leave allocation");
  refused(aclrtMapMem(pool.base, 2 * pool.granule, 0, pool.first, 0), invalid, "physical memory");
  refused(aclrtMapMem(pool.base + 1, 1, 0, pool.first, 0), ACL_ERROR_RT_ADDR_UNALIGNED, "multiple");
  refused(aclrtUnmapMem(pool.base + pool.granule), invalid, "no mapping");
}

TEST_F(AclExit, FinishesDeviceWorkAndDropsTheRest) {
  const auto leave = [&] {
    // Nothing serves this callback, so the streams cannot get past it before the exit.
    const auto never = [](void*) { std::abort(); };
    ok(aclrtSubscribeReport(1, stream));
    ok(aclrtLaunchCallback(never, nullptr, ACL_CALLBACK_BLOCK, stream));
    ok(aclrtLaunchHostFunc(stream, never, nullptr));
    ok(aclrtRecordEvent(event, stream));
    ok(aclrtStreamWaitEvent(other, event));
    queue_work(other, [] { std::fputs("finished", stderr); });
    std::exit(0);
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(0), "^finished$");
}

TEST_F(AclExit, DoesNotWaitForEverForAHostFunction) {
  const auto leave = [&] {
    const Gate gate(stream);
    ok(aclrtRecordEvent(event, stream));
    ok(aclrtStreamWaitEvent(other, event));
    std::exit(0);
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(0), "^$");
}

TEST_F(AclExit, AForkedChildIsRefusedRatherThanLeftWaiting) {
  const Gate gate(stream);
  const pid_t child = fork();
  if (child == 0) {
    _exit(aclrtSynchronizeStream(stream) == ACL_ERROR_RT_FEATURE_NOT_SUPPORT ? 0 : 1);
  }

  int status = -1;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

using AclHabits = Device;

// ggml sets the device for each back end that it makes, and resets it when it frees one.
TEST_F(AclHabits, ADeviceLastsUntilItsLastReset) {
  ok(aclrtSetDevice(0));
  ok(aclrtResetDevice(0));
  ok(aclrtSetDevice(0));
  ok(aclrtSynchronizeStream(stream));
  ok(aclrtResetDevice(0));

  ok(aclrtResetDevice(0));
  ok(aclrtSetDevice(0));
  EXPECT_NE(aclrtSynchronizeStream(stream), ACL_SUCCESS);
}

// ggml asks for the text, and calls the runtime again before it prints it.
TEST_F(AclHabits, AnErrorsTextSurvivesLaterErrors) {
  EXPECT_NE(aclrtSetDevice(-1), ACL_SUCCESS);
  const char* const handed_out = aclGetRecentErrMsg();
  const std::string first = handed_out;
  EXPECT_NE(aclrtGetDevice(nullptr), ACL_SUCCESS);
  EXPECT_EQ(handed_out, first);
}

}  // namespace
}  // namespace stridewise::ascend

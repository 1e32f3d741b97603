// Work that is recorded once and replayed.

#include "fixture.h"

namespace stridewise::ascend {
namespace {

class AclCapture : public Device {
 protected:
  void SetUp() override {
    Device::SetUp();
    bytes = upload({0, 0});
    ok(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  }

  aclmdlRICaptureStatus status_of(aclrtStream queue) {
    aclmdlRICaptureStatus status{};
    ok(aclmdlRICaptureGetInfo(queue, &status, nullptr));
    return status;
  }

  Bytes after_replays(int count) {
    for (int replay = 0; replay < count; ++replay) {
      ok(aclmdlRIExecuteAsync(recording, stream));
    }
    ok(aclrtSynchronizeStream(stream));
    return download(bytes, 2);
  }

  uint8_t* bytes = nullptr;
  aclmdlRI recording = nullptr;
};

TEST_F(AclCapture, WorkRunsOnlyWhenItIsReplayed) {
  EXPECT_EQ(status_of(stream), ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE);
  ok(increment(bytes, stream));
  ok(aclrtMemcpyAsync(bytes + 1, 1, bytes, 1, ACL_MEMCPY_DEVICE_TO_DEVICE, stream));
  ok(aclmdlRICaptureEnd(stream, &recording));

  EXPECT_EQ(after_replays(0), (Bytes{0, 0}));
  EXPECT_EQ(after_replays(3), (Bytes{3, 3}));
  ok(aclmdlRIDestroy(recording));
  EXPECT_NE(aclmdlRIExecuteAsync(recording, stream), ACL_SUCCESS);
}

TEST_F(AclCapture, AnEventBringsAnotherStreamIn) {
  ok(aclrtRecordEvent(event, stream));
  ok(aclrtStreamWaitEvent(other, event));
  ok(increment(bytes + 1, other));
  ok(aclrtRecordEvent(event, other));
  ok(aclrtStreamWaitEvent(stream, event));
  ok(aclmdlRICaptureEnd(stream, &recording));

  EXPECT_EQ(status_of(other), ACL_MODEL_RI_CAPTURE_STATUS_NONE);
  EXPECT_EQ(after_replays(2), (Bytes{0, 2}));
  ok(aclmdlRIDestroy(recording));
}

TEST_F(AclCapture, WaitingForTheStreamInvalidatesIt) {
  EXPECT_EQ(aclrtSynchronizeStream(stream), ACL_ERROR_RT_FEATURE_NOT_SUPPORT);
  EXPECT_EQ(status_of(stream), ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED);
  EXPECT_NE(aclmdlRICaptureEnd(stream, &recording), ACL_SUCCESS);
  EXPECT_EQ(status_of(stream), ACL_MODEL_RI_CAPTURE_STATUS_NONE);
}

}  // namespace
}  // namespace stridewise::ascend

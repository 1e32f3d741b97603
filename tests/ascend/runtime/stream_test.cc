// Correct programs with streams, events and callbacks. These also run under ThreadSanitizer, so
// plain variables shared between threads test the ordering as well.

#include <pthread.h>

#include <stdexcept>
#include <thread>

#include "fixture.h"

namespace stridewise::ascend {
namespace {

using AclStreams = Device;
using AclEvents = Device;
using AclCallbacks = Device;

void count_call(void* count) {
  ++*static_cast<int*>(count);
}

aclrtStreamStatus status_of(aclrtStream stream) {
  aclrtStreamStatus status = ACL_STREAM_STATUS_RESERVED;
  ok(aclrtStreamQuery(stream, &status));
  return status;
}

bool has_happened(aclrtEvent event) {
  aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  aclrtEventStatus older = ACL_EVENT_STATUS_RESERVED;
  ok(aclrtQueryEventStatus(event, &status));
  ok(aclrtQueryEvent(event, &older));
  EXPECT_EQ(status == ACL_EVENT_RECORDED_STATUS_COMPLETE, older == ACL_EVENT_STATUS_COMPLETE);
  return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
}

TEST_F(AclStreams, RunInOrderBehindTheCaller) {
  std::vector<int> order;
  Gate gate(stream);
  for (int index = 0; index < 3; ++index) {
    queue_work(stream, [&order, index] { order.push_back(index); });
  }

  EXPECT_EQ(status_of(stream), ACL_STREAM_STATUS_NOT_READY);
  refused(aclrtSynchronizeStreamWithTimeout(stream, 0), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, "busy");
  refused(aclrtSynchronizeStreamWithTimeout(stream, 1), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, "1 ms");
  EXPECT_TRUE(order.empty());

  gate.open();
  ok(aclrtSynchronizeStreamWithTimeout(stream, -1));
  EXPECT_EQ(order, (std::vector{0, 1, 2}));
  EXPECT_EQ(status_of(stream), ACL_STREAM_STATUS_COMPLETE);
}

TEST_F(AclStreams, DoNotHoldEachOtherUp) {
  uint8_t* bytes = upload({1});
  const Gate gate(stream);
  ok(increment(bytes, other));
  ok(aclrtSynchronizeStream(other));
  ok(increment(bytes, nullptr));
  ok(aclrtSynchronizeStream(nullptr));
  EXPECT_EQ(download(bytes, 1), Bytes{3});
}

TEST_F(AclStreams, OrderCopiesWithOperatorsAndHostFunctions) {
  uint8_t* bytes = upload({0, 0, 0, 0});
  int host = 0;
  Bytes result(4);

  Gate gate(stream);
  ok(aclrtLaunchHostFunc(stream, count_call, &host));
  ok(aclrtMemcpyAsync(bytes, 4, &host, 4, ACL_MEMCPY_HOST_TO_DEVICE, stream));
  ok(aclrtMemsetAsync(bytes + 2, 2, 7, 2, stream));
  ok(increment(bytes, stream, 0, 2));
  ok(aclrtMemcpyAsync(result.data(), 4, bytes, 4, ACL_MEMCPY_DEVICE_TO_HOST, stream));
  gate.open();
  ok(aclrtSynchronizeDevice());
  EXPECT_EQ(result, (Bytes{2, 1, 8, 7}));
}

TEST_F(AclStreams, ReadOrdinaryHostMemoryAtTheCallUnlessQueuedWorkWritesIt) {
  uint8_t* bytes = upload({5, 0, 0});
  uint8_t passing = 1;
  uint8_t relay = 0;

  std::atomic<bool> may_start = false;
  queue_work(stream, [&] { wait_for(may_start); });
  ok(aclrtMemcpyAsync(bytes + 1, 1, &passing, 1, ACL_MEMCPY_HOST_TO_DEVICE, stream));
  passing = 9;
  ok(aclrtMemcpyAsync(&relay, 1, bytes, 1, ACL_MEMCPY_DEVICE_TO_HOST, stream));
  ok(aclrtMemcpyAsync(bytes + 2, 1, &relay, 1, ACL_MEMCPY_HOST_TO_DEVICE, stream));
  may_start = true;

  ok(aclrtSynchronizeStream(stream));
  EXPECT_EQ(download(bytes, 3), (Bytes{5, 1, 5}));
}

TEST_F(AclStreams, ReportTheFirstFailureOnceAndCarryOn) {
  int count = 0;
  queue_work(stream, [] { fail("the first cause"); });
  queue_work(stream, [] { throw std::runtime_error("the second cause"); });
  ok(aclrtLaunchHostFunc(stream, count_call, &count));

  ok(aclrtSynchronizeStream(other));
  refused(aclrtSynchronizeStream(stream), ACL_ERROR_RT_INTERNAL_ERROR,
          "aclrtSynchronizeStream: queued work failed: work: the first cause");
  ok(aclrtSynchronizeStream(stream));
  EXPECT_EQ(count, 1);

  queue_work(stream, [] { fail_with(ACL_ERROR_FAILURE, "the third cause"); });
  ok(aclrtRecordEvent(event, stream));
  refused(aclrtSynchronizeEvent(event), ACL_ERROR_FAILURE, "the third cause");
}

TEST_F(AclStreams, FinishTheirWorkWhenDestroyedUnlessForced) {
  int count = 0;
  ok(aclrtLaunchHostFunc(stream, count_call, &count));
  ok(aclrtDestroyStream(stream));
  EXPECT_EQ(count, 1);
  refused(aclrtSynchronizeStream(stream), ACL_ERROR_RT_INVALID_HANDLE, "stream has been released");

  Gate gate(other);
  ok(aclrtLaunchHostFunc(other, count_call, &count));
  ok(aclrtRecordEvent(event, other));
  ok(aclrtDestroyStreamForce(other));
  gate.open();
  ok(aclrtSynchronizeEvent(event));
  EXPECT_EQ(count, 1);
}

TEST_F(AclStreams, ServeManyThreadsAtOnce) {
  constexpr int rounds = 50;
  uint8_t* shared = upload({0});

  const auto work = [&] {
    aclrtContext context = nullptr;
    ok(aclrtCreateContext(&context, 0));
    for (int round = 0; round < rounds; ++round) {
      uint8_t* own = unowned_memory(1);
      ok(aclrtMemsetAsync(own, 1, round, 1, nullptr));
      ok(increment(own, nullptr));
      ok(increment(shared, stream));
      ok(aclrtSynchronizeStream(nullptr));
      EXPECT_EQ(download(own, 1)[0], round + 1);
      ok(aclrtFree(own));
    }
    ok(aclrtDestroyContext(context));
  };
  { const std::jthread threads[] = {std::jthread(work), std::jthread(work), std::jthread(work)}; }

  ok(aclrtSynchronizeStream(stream));
  EXPECT_EQ(download(shared, 1), Bytes{3 * rounds});
}

TEST_F(AclEvents, HoldBackStreamsButNotTheHost) {
  uint8_t* bytes = upload({1});
  aclrtEventWaitStatus waits = ACL_EVENT_WAIT_STATUS_RESERVED;

  Gate gate(stream);
  ok(increment(bytes, stream));
  ok(aclrtRecordEvent(event, stream));
  ok(aclrtStreamWaitEvent(other, event));
  ok(aclrtStreamWaitEvent(nullptr, event));
  ok(increment(bytes, other));

  EXPECT_FALSE(has_happened(event));
  refused(aclrtSynchronizeEventWithTimeout(event, 1), ACL_ERROR_RT_EVENT_SYNC_TIMEOUT, "1 ms");
  EXPECT_EQ(status_of(other), ACL_STREAM_STATUS_NOT_READY);
  EXPECT_EQ(status_of(nullptr), ACL_STREAM_STATUS_NOT_READY);
  ok(aclrtQueryEventWaitStatus(event, &waits));
  EXPECT_EQ(waits, ACL_EVENT_WAIT_STATUS_NOT_READY);

  gate.open();
  ok(aclrtSynchronizeStream(other));
  EXPECT_EQ(download(bytes, 1), Bytes{3});
  EXPECT_TRUE(has_happened(event));
  ok(aclrtSynchronizeStream(nullptr));
  ok(aclrtQueryEventWaitStatus(event, &waits));
  EXPECT_EQ(waits, ACL_EVENT_WAIT_STATUS_COMPLETE);
}

TEST_F(AclEvents, AreReusedAndDestroyedWithoutSynchronising) {
  uint8_t* bytes = upload({0});
  aclrtEvent baton = nullptr;
  ok(aclrtCreateEventExWithFlag(&baton, ACL_EVENT_SYNC));

  for (int round = 0; round < 200; ++round) {
    ok(aclrtStreamWaitEvent(stream, baton));
    ok(increment(bytes, stream));
    ok(aclrtRecordEvent(baton, stream));
    std::swap(stream, other);
  }
  ok(aclrtDestroyEvent(baton));
  refused(aclrtSynchronizeEvent(baton), ACL_ERROR_RT_INVALID_HANDLE, "event has been released");

  ok(aclrtSynchronizeStream(other));
  EXPECT_EQ(download(bytes, 1), Bytes{200});
}

TEST_F(AclEvents, AreResetInStreamOrder) {
  EXPECT_FALSE(has_happened(event));
  ok(aclrtSynchronizeEvent(event));
  ok(aclrtRecordEvent(event, stream));
  ok(aclrtSynchronizeEvent(event));

  Gate gate(stream);
  ok(aclrtResetEvent(event, stream));
  EXPECT_TRUE(has_happened(event));
  gate.open();
  ok(aclrtSynchronizeStream(stream));
  EXPECT_FALSE(has_happened(event));
}

TEST_F(AclEvents, HaveTimesOnceTheyHaveHappened) {
  aclrtEvent end = nullptr;
  float elapsed = -1;
  ok(aclrtCreateEventWithFlag(&end, ACL_EVENT_TIME_LINE));
  ok(aclrtRecordEvent(event, stream));

  Gate gate(stream);
  refused(aclrtEventElapsedTime(&elapsed, event, end), ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID,
          "end has not been recorded");
  ok(aclrtRecordEvent(end, stream));
  refused(aclrtEventElapsedTime(&elapsed, event, end), ACL_ERROR_RT_EVENT_NOT_COMPLETE, "end");

  gate.open();
  ok(aclrtSynchronizeEvent(end));
  ok(aclrtEventElapsedTime(&elapsed, event, end));
  EXPECT_GT(elapsed, 0);
  refused(aclrtEventElapsedTime(&elapsed, end, event), ACL_ERROR_RT_EVENT_TIMESTAMP_REVERSAL,
          "before");
  ok(aclrtDestroyEvent(end));
}

TEST_F(AclCallbacks, SeeEachResultOfAPipeline) {
  struct Results {
    uint8_t* latest = nullptr;
    Bytes seen = {};
  } results{pinned_memory(1)};
  const auto keep = [](void* argument) {
    Results& own = *static_cast<Results*>(argument);
    own.seen.push_back(*own.latest);
  };

  uint8_t* bytes = upload({0});
  for (int round = 0; round < 4; ++round) {
    ok(increment(bytes, stream));
    ok(aclrtMemcpyAsync(results.latest, 1, bytes, 1, ACL_MEMCPY_DEVICE_TO_HOST, stream));
    ok(aclrtLaunchHostFunc(stream, keep, &results));
  }
  ok(aclrtSynchronizeStream(stream));
  EXPECT_EQ(results.seen, (Bytes{1, 2, 3, 4}));
  ok(aclrtFreeHost(results.latest));
}

TEST_F(AclCallbacks, CannotWaitForTheirOwnStream) {
  const auto wait = [](void* own) {
    refused(aclrtSynchronizeStream(own), ACL_ERROR_INVALID_PARAM, "queued behind it");
  };
  ok(aclrtLaunchHostFunc(stream, wait, stream));
  ok(aclrtSynchronizeStream(stream));
}

TEST_F(AclCallbacks, HoldTheStreamOnlyIfBlocking) {
  int count = 0;
  ok(aclrtSubscribeReport(pthread_self(), stream));
  refused(aclrtProcessReport(0), ACL_ERROR_RT_REPORT_TIMEOUT, "no callback");

  ok(aclrtLaunchCallback(count_call, &count, ACL_CALLBACK_NO_BLOCK, stream));
  ok(aclrtSynchronizeStream(stream));
  EXPECT_EQ(count, 0);
  ok(aclrtProcessReport(0));
  EXPECT_EQ(count, 1);

  ok(aclrtLaunchCallback(count_call, &count, ACL_CALLBACK_BLOCK, stream));
  EXPECT_EQ(aclrtSynchronizeStreamWithTimeout(stream, 5), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
  ok(aclrtProcessReport(-1));
  ok(aclrtSynchronizeStream(stream));
  EXPECT_EQ(count, 2);

  // Unsubscribing drops a callback, which must not leave the stream waiting for it.
  ok(aclrtLaunchCallback(count_call, &count, ACL_CALLBACK_BLOCK, stream));
  ok(aclrtUnSubscribeReport(pthread_self(), stream));
  ok(aclrtSynchronizeStream(stream));
  EXPECT_EQ(count, 2);
}

TEST_F(AclCallbacks, RunOnTheSubscribedThread) {
  std::atomic<bool> is_subscribed = false;
  std::thread subscriber([&] {
    wait_for(is_subscribed);
    while (aclrtProcessReport(-1) == ACL_SUCCESS) {
    }
  });
  ok(aclrtSubscribeReport(subscriber.native_handle(), stream));
  is_subscribed = true;

  pthread_t runner = 0;
  const auto note = [](void* thread) { *static_cast<pthread_t*>(thread) = pthread_self(); };
  ok(aclrtLaunchCallback(note, &runner, ACL_CALLBACK_BLOCK, stream));
  ok(aclrtSynchronizeStream(stream));
  EXPECT_EQ(runner, subscriber.native_handle());

  ok(aclrtUnSubscribeReport(subscriber.native_handle(), stream));
  subscriber.join();
}

TEST_F(AclCallbacks, NeedExactlyOneSubscriber) {
  refused(aclrtLaunchCallback(count_call, nullptr, ACL_CALLBACK_BLOCK, stream),
          ACL_ERROR_RT_STREAM_NO_CB_REG, "aclrtSubscribeReport");
  refused(aclrtProcessReport(-1), ACL_ERROR_RT_THREAD_SUBSCRIBE, "not subscribed");
  ok(aclrtSubscribeReport(1, stream));
  refused(aclrtSubscribeReport(2, stream), ACL_ERROR_RT_STREAM_SUBSCRIBE, "already");
  refused(aclrtUnSubscribeReport(2, stream), ACL_ERROR_RT_STREAM_SUBSCRIBE, "not subscribed");
}

}  // namespace
}  // namespace stridewise::ascend

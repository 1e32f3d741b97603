// Events.

#include <chrono>

#include "acl/acl_rt.h"
#include "ascend/runtime/context.h"
#include "ascend/runtime/entry.h"
#include "ascend/runtime/handles.h"
#include "ascend/runtime/recording.h"

namespace stridewise::ascend {

namespace {

using Clock = std::chrono::steady_clock;

struct Record {
  std::weak_ptr<Stream> stream;
  Point point;
  Milestone milestone;

  /// Written by the stream, before the milestone is reached.
  std::optional<Clock::time_point> time;

  std::optional<Point> reset;
};

struct Event {
  static constexpr std::string_view noun = "event";

  std::shared_ptr<Record> latest;

  /// In place of that, if it was last recorded on a stream that was being captured.
  std::weak_ptr<Recording> capture;

  /// After every wait for it.
  Milestone waits;
};

// Null if the event has never been recorded, or a stream has since reset it.
std::shared_ptr<Record> record_of(aclrtEvent event) {
  std::shared_ptr<Record> record = find_handle<Event>(event)->latest;
  return record && record->reset && record->reset->is_reached() ? nullptr : record;
}

void create_event(aclrtEvent* event) {
  required(event, "event");
  *event = add_handle(std::make_shared<Event>());
}

// A reset does not matter here: what was recorded before it must still be waited for.
void synchronize_event(aclrtEvent event, int32_t milliseconds) {
  const std::shared_ptr<Record> record = find_handle<Event>(event)->latest;
  if (!record) {
    return;
  }

  if (!synchronize(record->milestone, milliseconds)) {
    fail_with(ACL_ERROR_RT_EVENT_SYNC_TIMEOUT, "the event has not happened after ", milliseconds,
              " ms");
  }
  if (const auto stream = record->stream.lock()) {
    stream->throw_failure(record->milestone);
  }
}

bool has_happened(aclrtEvent event) {
  const auto record = record_of(event);
  return record && poll(record->milestone);
}

Clock::time_point time_of(aclrtEvent event, std::string_view argument) {
  const auto record = record_of(event);
  if (record && !poll(record->milestone)) {
    fail_with(ACL_ERROR_RT_EVENT_NOT_COMPLETE, argument, " has not happened yet");
  }
  if (!record || !record->time) {
    fail_with(ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID, argument, " has not been recorded");
  }
  return *record->time;
}

}  // namespace

}  // namespace stridewise::ascend

using namespace stridewise::ascend;

aclError aclrtCreateEvent(aclrtEvent* event) {
  return runtime_call(__func__, [&] { create_event(event); });
}

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t /*flags*/) {
  return runtime_call(__func__, [&] { create_event(event); });
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t /*flags*/) {
  return runtime_call(__func__, [&] { create_event(event); });
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return runtime_call(__func__, [&] { remove_handle<Event>(event); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return runtime_call(__func__, [&] {
    const auto target = find_handle<Event>(event);
    const auto queue = find_stream(stream);
    target->capture = queue->recording;
    if (queue->recording) {
      target->latest = nullptr;
      return;
    }

    const auto record = std::make_shared<Record>();
    record->point = queue->enqueue({.work = [record] { record->time = Clock::now(); }});
    record->stream = queue;
    record->milestone = queue->end();
    target->latest = record;
  });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  return runtime_call(__func__, [&] {
    const auto queue = find_stream(stream);
    if (const auto record = record_of(event)) {
      record->reset = queue->enqueue({});
    }
  });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return runtime_call(__func__, [&] {
    const auto queue = find_stream(stream);
    const auto awaited = find_handle<Event>(event);
    if (const auto capture = awaited->capture.lock(); capture && capture->origin != nullptr) {
      if (queue->recording != capture) {
        queue->forbid_capture("join another capture");
      }
      queue->recording = capture;
    } else if (awaited->latest) {
      queue->wait_for(awaited->latest->point, awaited->latest->milestone);
      awaited->waits.add(queue->end());
    }
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return runtime_call(__func__, [&] { synchronize_event(event, for_ever); });
}

aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeout) {
  return runtime_call(__func__, [&] { synchronize_event(event, timeout); });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return runtime_call(__func__, [&] {
    *required(status, "status") = has_happened(event) ? ACL_EVENT_RECORDED_STATUS_COMPLETE
                                                      : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  });
}

aclError aclrtQueryEventWaitStatus(aclrtEvent event, aclrtEventWaitStatus* status) {
  return runtime_call(__func__, [&] {
    *required(status, "status") = poll(find_handle<Event>(event)->waits)
                                      ? ACL_EVENT_WAIT_STATUS_COMPLETE
                                      : ACL_EVENT_WAIT_STATUS_NOT_READY;
  });
}

aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus* status) {
  return runtime_call(__func__, [&] {
    *required(status, "status") =
        has_happened(event) ? ACL_EVENT_STATUS_COMPLETE : ACL_EVENT_STATUS_NOT_READY;
  });
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  return runtime_call(__func__, [&] {
    const Clock::time_point from = time_of(start, "start");
    const std::chrono::duration<float, std::milli> elapsed = time_of(end, "end") - from;
    if (elapsed.count() < 0) {
      fail_with(ACL_ERROR_RT_EVENT_TIMESTAMP_REVERSAL, "end happened before start");
    }
    *required(milliseconds, "milliseconds") = elapsed.count();
  });
}

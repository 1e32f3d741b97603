// Stream capture.

#include "acl/acl_mdl.h"
#include "ascend/runtime/context.h"
#include "ascend/runtime/entry.h"
#include "ascend/runtime/handles.h"
#include "ascend/runtime/recording.h"

namespace stridewise::ascend {

namespace {

thread_local aclmdlRICaptureMode thread_capture_mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;

void begin_capture(Stream& stream) {
  if (stream.recording) {
    fail("the stream is being captured already");
  }
  stream.recording = std::make_shared<Recording>();
  stream.recording->handle = new_handle();
  stream.recording->origin = &stream;
}

aclmdlRI end_capture(const Stream& origin) {
  const std::shared_ptr<Recording> recording = origin.recording;
  if (!recording || recording->origin != &origin) {
    fail("no capture has begun on this stream");
  }

  recording->origin = nullptr;
  for (const auto& stream :
       streams_where([&](const Stream& each) { return each.recording == recording; })) {
    stream->recording.reset();
  }
  if (!recording->refusal.empty()) {
    fail("the capture is invalid: ", recording->refusal);
  }
  return handles<Recording>().emplace(recording->handle, recording).first->first;
}

void replay(std::string_view call, const Recording& recording, Stream& stream) {
  for (const Recording::Step& step : recording.steps) {
    for (Operand operand : step.operands) {
      operand.argument = concatenate(step.call, "'s ", operand.argument);
      check_still_there(call, operand);
      check_order(call, operand, stream);
    }
  }
  for (const auto& [name, operands, work] : recording.steps) {
    enqueue_work(stream, name, operands, work);
  }
}

}  // namespace

}  // namespace stridewise::ascend

using namespace stridewise::ascend;

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  return runtime_call(__func__, [&] {
    check_at_most(mode, ACL_MODEL_RI_CAPTURE_MODE_RELAXED, "mode");
    begin_capture(*find_stream(stream));
  });
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* recording) {
  return runtime_call(__func__, [&] {
    *required(recording, "recording") = nullptr;
    *recording = end_capture(*find_stream(stream));
  });
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status,
                                aclmdlRI* recording) {
  return runtime_call(__func__, [&] {
    const std::shared_ptr<Recording> current = find_stream(stream)->recording;
    *required(status, "status") = !current ? ACL_MODEL_RI_CAPTURE_STATUS_NONE
                                  : current->refusal.empty()
                                      ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE
                                      : ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED;
    if (recording != nullptr) {
      *recording = current ? current->handle : nullptr;
    }
  });
}

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode) {
  return runtime_call(__func__, [&] {
    check_at_most(*required(mode, "mode"), ACL_MODEL_RI_CAPTURE_MODE_RELAXED, "mode");
    std::swap(*mode, thread_capture_mode);
  });
}

aclError aclmdlRIExecuteAsync(aclmdlRI recording, aclrtStream stream) {
  const char* call = __func__;
  return runtime_call(
      call, [&] { replay(call, *find_handle<Recording>(recording), *find_stream(stream)); });
}

aclError aclmdlRIDestroy(aclmdlRI recording) {
  return runtime_call(__func__, [&] { remove_handle<Recording>(recording); });
}

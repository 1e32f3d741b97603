#include "ascend/runtime/context.h"

#include "ascend/runtime/handles.h"
#include "ascend/runtime/settings.h"

namespace stridewise::ascend {

namespace {

thread_local aclrtContext chosen_handle = nullptr;
thread_local int last_device = 0;

}  // namespace

void check_device(int64_t device) {
  const int count = settings().device_count;
  if (device < 0 || device >= count) {
    fail_with(count == 0 ? ACL_ERROR_RT_NO_DEVICE : ACL_ERROR_RT_INVALID_DEVICEID,
              "there is no device ", device, ": STRIDEWISE_DEVICE_COUNT is ", count);
  }
}

Context& create_context(int device) {
  check_device(device);

  const auto context = std::make_shared<Context>();
  context->handle = add_handle(context);
  context->device = device;
  context->default_stream = std::make_shared<Stream>(context->handle, device);
  add_handle(context->default_stream);
  return *context;
}

Context& default_context(int device) {
  for (const auto& [handle, context] : handles<Context>()) {
    if (context->is_default && context->device == device) {
      return *context;
    }
  }

  Context& context = create_context(device);
  context.is_default = true;
  return context;
}

void release_context(aclrtContext handle) {
  remove_handle<Context>(handle);

  const auto is_owned = [&](const Stream& stream) { return stream.context == handle; };
  const Streams streams = streams_where(is_owned);
  std::erase_if(handles<Stream>(), [&](const auto& entry) { return is_owned(*entry.second); });
  for (const auto& stream : streams) {
    stream->close();
  }
  finish(streams);
}

void make_current(const Context& context) {
  chosen_handle = context.handle;
  last_device = context.device;
}

Context& chosen_context() {
  if (!handles<Context>().contains(chosen_handle)) {
    fail_with(ACL_ERROR_RT_CONTEXT_NULL, "this thread has no context; call aclrtSetDevice first");
  }
  return *find_handle<Context>(chosen_handle);
}

Context& current_context() {
  return handles<Context>().contains(chosen_handle) ? chosen_context()
                                                    : default_context(last_device);
}

std::shared_ptr<Stream> find_stream(aclrtStream handle) {
  return handle == nullptr ? current_context().default_stream : find_handle<Stream>(handle);
}

Streams streams_where(FunctionRef<bool(const Stream&)> is_wanted) {
  Streams streams;
  for (const auto& [handle, stream] : handles<Stream>()) {
    if (is_wanted(*stream)) {
      streams.push_back(stream);
    }
  }
  return streams;
}

void finish(const Streams& streams, int32_t milliseconds) {
  Milestone end;
  for (const auto& stream : streams) {
    end.add(stream->end());
  }

  if (!synchronize(end, milliseconds)) {
    fail_with(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, "the stream is still busy after ", milliseconds,
              " ms");
  }
  for (const auto& stream : streams) {
    stream->throw_failure(end);
  }
}

}  // namespace stridewise::ascend

// A context ties a thread to a device, and owns streams.

#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "ascend/runtime/stream.h"

namespace stridewise::ascend {

struct Context {
  static constexpr std::string_view noun = "context";

  aclrtContext handle = nullptr;
  int device = 0;
  bool is_default = false;

  /// Of a default context: the calls of aclrtSetDevice that no reset has undone.
  int64_t holders = 0;

  std::shared_ptr<Stream> default_stream;
};

using Streams = std::vector<std::shared_ptr<Stream>>;

/// Throws unless the device exists.
void check_device(int64_t device);

Context& create_context(int device);

/// Creates it if need be.
Context& default_context(int device);

/// Releases the context and its streams, and waits for their work.
void release_context(aclrtContext handle);

void make_current(const Context& context);

/// The context that this thread made current. Throws if there is none, or it has been released.
Context& chosen_context();

/// The same, but falls back on the default context of the thread's last device, or of device 0.
Context& current_context();

/// A null handle is the current context's default stream.
std::shared_ptr<Stream> find_stream(aclrtStream handle);

Streams streams_where(FunctionRef<bool(const Stream&)> is_wanted);

/// Waits for what the streams hold now, then throws a failure in it if there was one.
void finish(const Streams& streams, int32_t milliseconds = for_ever);

}  // namespace stridewise::ascend

// How work gets onto a stream:
//
//   Launch launch("aclnnRelu", stream);
//   void* x = launch.address({self, 0, bytes - 1, Access::read, "self"});
//   void* y = launch.address({out, 0, bytes - 1, Access::write, "out"});
//   launch.submit([=] { relu(x, y); });

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "acl/acl_base.h"
#include "stridewise/export.h"

namespace stridewise::ascend {

enum class Access : uint8_t { read, write, read_and_write };

/// The device memory that one argument of a call reaches.
struct DeviceRange {
  /// As the client gave it.
  const void* pointer = nullptr;

  /// The first and last byte, counted from `pointer`. The range is empty if highest < lowest.
  int64_t lowest = 0;
  int64_t highest = -1;

  Access access = Access::read;
  std::string_view argument;
};

/// One piece of work on its way to a stream. Without `submit` it leaves no trace.
class STRIDEWISE_API Launch {
 public:
  /// A null stream is the current context's default one. Throws for a stream that does not exist.
  Launch(std::string_view call, aclrtStream stream);
  ~Launch();

  /// What the work must use in place of `range.pointer`, which in checked mode nothing may touch.
  /// The memory lasts until the work has run. Checked mode reports host memory, freed memory, a
  /// range that leaves its allocation, and a read that races with another stream's write.
  void* address(const DeviceRange& range);

  /// The same for the workspace that checked mode asks for, after all the tensors. One that
  /// overlaps any of them is reported.
  void* workspace(const void* pointer, int64_t bytes);

  /// Queues `work`, once. What it throws comes out of the stream's next synchronisation.
  void submit(std::function<void()> work);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stridewise::ascend

// Copies and fills, blocking and queued.

#include <array>
#include <cstring>

#include "acl/acl_rt.h"
#include "ascend/runtime/checking.h"
#include "ascend/runtime/context.h"
#include "ascend/runtime/entry.h"
#include "ascend/runtime/operand.h"

namespace stridewise::ascend {

namespace {

/// The stream of a queued call, or nothing for a blocking one.
using Queue = std::optional<aclrtStream>;

struct Copy {
  void* destination = nullptr;
  size_t destination_pitch = 0;
  const void* source = nullptr;
  size_t source_pitch = 0;
  size_t width = 0;
  size_t height = 1;
  aclrtMemcpyKind kind = ACL_MEMCPY_DEFAULT;
};

struct Direction {
  std::string_view name;
  bool from_device = false;
  bool to_device = false;
};

// In the order of aclrtMemcpyKind.
constexpr std::array<Direction, 8> directions = {{
    {"ACL_MEMCPY_HOST_TO_HOST", false, false},
    {"ACL_MEMCPY_HOST_TO_DEVICE", false, true},
    {"ACL_MEMCPY_DEVICE_TO_HOST", true, false},
    {"ACL_MEMCPY_DEVICE_TO_DEVICE", true, true},
    {"ACL_MEMCPY_DEFAULT"},
    {"ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE", false, true},
    {"ACL_MEMCPY_INNER_DEVICE_TO_DEVICE", true, true},
    {"ACL_MEMCPY_INTER_DEVICE_TO_DEVICE", true, true},
}};

void check_direction(std::string_view call, aclrtMemcpyKind kind, const Operand& destination,
                     const Operand& source) {
  const Direction& direction = directions[kind];
  if (is_checking() && kind != ACL_MEMCPY_DEFAULT &&
      (source.is_on_device() != direction.from_device ||
       destination.is_on_device() != direction.to_device)) {
    report_mistake(call, concatenate("wrong copy direction: ", direction.name, " from ",
                                     source.describe(), " to ", destination.describe()));
  }
}

void check_capacity(size_t count, size_t capacity) {
  if (count > capacity) {
    fail("count is ", count, " bytes, but the destination has room for ", capacity);
  }
}

// The offset of the last byte of some rows.
int64_t last_byte(size_t width, size_t height = 1, size_t pitch = 0) {
  size_t end = 0;
  if (__builtin_mul_overflow(height - 1, pitch, &end) || __builtin_add_overflow(end, width, &end) ||
      end > INT64_MAX) {
    fail("the size is more than the address space holds");
  }
  return static_cast<int64_t>(end) - 1;
}

void copy_rows(const Copy& copy) {
  for (size_t row = 0; row < copy.height; ++row) {
    std::memmove(static_cast<std::byte*>(copy.destination) + row * copy.destination_pitch,
                 static_cast<const std::byte*>(copy.source) + row * copy.source_pitch, copy.width);
  }
}

// Clients queue copies from locals that are gone before the copy runs. So ordinary host memory is
// read at the call, unless something that is queued may have yet to write it.
bool should_read_now(const Operand& source) {
  return !source.allocation && !is_client_code_queued() &&
         source.uses().writes.end_of(source.extent).is_reached();
}

// Makes `copy` read from a snapshot of its source, which lasts as long as the result.
std::shared_ptr<void> take_snapshot(Copy& copy) {
  const Unlocked unlocked;
  std::shared_ptr<std::byte[]> snapshot(new std::byte[copy.width * copy.height]);
  copy_rows({snapshot.get(), copy.width, copy.source, copy.source_pitch, copy.width, copy.height});
  copy.source = snapshot.get();
  copy.source_pitch = copy.width;
  return snapshot;
}

void perform_copy(std::string_view call, Queue queue, Copy copy) {
  const auto stream = queue ? find_stream(*queue) : nullptr;
  check_at_most(copy.kind, directions.size() - 1, "kind");
  if (copy.width == 0 || copy.height == 0) {
    return;
  }

  const auto locate_rows = [&](const void* pointer, size_t pitch, Access access, const char* name) {
    if (copy.width > pitch) {
      fail("the width is ", copy.width, " bytes, but the pitch of the ", name, " is ", pitch);
    }
    Operand rows =
        locate(call, {pointer, 0, last_byte(copy.width, copy.height, pitch), access, name});
    rows.has_gaps = copy.height > 1 && pitch > copy.width;
    return rows;
  };
  const Operand source = locate_rows(copy.source, copy.source_pitch, Access::read, "source");
  const Operand destination =
      locate_rows(copy.destination, copy.destination_pitch, Access::write, "destination");
  check_direction(call, copy.kind, destination, source);
  copy.source = source.address;
  copy.destination = destination.address;

  if (stream) {
    check_order(call, source, *stream);
  }
  if (stream && should_read_now(source)) {
    const std::shared_ptr<void> snapshot = take_snapshot(copy);
    perform(call, stream.get(), {destination}, [copy, snapshot] { copy_rows(copy); });
  } else {
    perform(call, stream.get(), {source, destination}, [copy] { copy_rows(copy); });
  }
}

aclError copy_bytes(const char* call, Queue queue, void* destination, size_t capacity,
                    const void* source, size_t count, aclrtMemcpyKind kind) {
  return runtime_call(call, [&] {
    check_capacity(count, capacity);
    perform_copy(call, queue, {destination, count, source, count, count, 1, kind});
  });
}

aclError copy_pitched(const char* call, Queue queue, const Copy& copy) {
  return runtime_call(call, [&] { perform_copy(call, queue, copy); });
}

aclError fill_bytes(const char* call, Queue queue, void* destination, size_t capacity,
                    int32_t value, size_t count) {
  return runtime_call(call, [&] {
    const auto stream = queue ? find_stream(*queue) : nullptr;
    check_capacity(count, capacity);
    if (count > 0) {
      const Operand bytes =
          locate(call, {destination, 0, last_byte(count), Access::write, "destination"});
      perform(call, stream.get(), {bytes},
              [=, address = bytes.address] { std::memset(address, value, count); });
    }
  });
}

}  // namespace

}  // namespace stridewise::ascend

using namespace stridewise::ascend;

aclError aclrtMemcpy(void* destination, size_t capacity, const void* source, size_t count,
                     aclrtMemcpyKind kind) {
  return copy_bytes(__func__, std::nullopt, destination, capacity, source, count, kind);
}

aclError aclrtMemcpyAsync(void* destination, size_t capacity, const void* source, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return copy_bytes(__func__, stream, destination, capacity, source, count, kind);
}

aclError aclrtMemcpy2d(void* destination, size_t destination_pitch, const void* source,
                       size_t source_pitch, size_t width, size_t height, aclrtMemcpyKind kind) {
  return copy_pitched(__func__, std::nullopt,
                      {destination, destination_pitch, source, source_pitch, width, height, kind});
}

aclError aclrtMemcpy2dAsync(void* destination, size_t destination_pitch, const void* source,
                            size_t source_pitch, size_t width, size_t height, aclrtMemcpyKind kind,
                            aclrtStream stream) {
  return copy_pitched(__func__, stream,
                      {destination, destination_pitch, source, source_pitch, width, height, kind});
}

aclError aclrtMemset(void* destination, size_t capacity, int32_t value, size_t count) {
  return fill_bytes(__func__, std::nullopt, destination, capacity, value, count);
}

aclError aclrtMemsetAsync(void* destination, size_t capacity, int32_t value, size_t count,
                          aclrtStream stream) {
  return fill_bytes(__func__, stream, destination, capacity, value, count);
}

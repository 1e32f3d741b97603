// A queue of tasks, and the thread that runs them in order.

#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ascend/runtime/boundary.h"
#include "ascend/runtime/lock.h"
#include "ascend/runtime/timeline.h"

namespace stridewise::ascend {

/// What a task touches. At exit only the runtime's own memory is certain to be there still.
enum class Reach : uint8_t { own_memory, client_memory, client_code };

struct Task {
  std::string call = {};

  /// Runs without the lock. May be empty.
  std::function<void()> work = {};

  /// Holds the stream back until it returns true. Asked under the lock, at each `progress_signal`.
  std::function<bool()> is_ready = {};

  Reach reach = Reach::own_memory;

  /// Holds the stream back until it is reached. Only this stream is woken for that.
  std::optional<Point> after = std::nullopt;
};

struct Recording;

class Stream : public std::enable_shared_from_this<Stream> {
 public:
  static constexpr std::string_view noun = "stream";

  Stream(aclrtContext owner, int owner_device) : context(owner), device(owner_device) {}

  const aclrtContext context;  // NOLINT(misc-misplaced-const)
  const int device;

  /// While this is set, work is recorded and not queued.
  std::shared_ptr<Recording> recording;

  /// Throws if the stream is being captured, which makes the capture invalid.
  void forbid_capture(std::string_view action) const;

  /// Returns the point after the task.
  Point enqueue(Task task);

  /// Makes later tasks wait for `point`, and so for `milestone`, which is all that came before it.
  void wait_for(const Point& point, const Milestone& milestone);

  /// After everything queued so far, and all that it waits for.
  const Milestone& end() const { return end_; }

  /// Throws, once, the first failure among the tasks before `milestone`.
  void throw_failure(const Milestone& milestone);

  /// Takes no more tasks. The thread ends after the last.
  void close();

  /// Closes, drops the tasks that have not started, and lets go of the memory that they named.
  void abandon();

 private:
  struct Failure {
    Point point;
    aclError status = ACL_SUCCESS;
    std::string message;
  };

  void start();
  void run();
  void run_next();
  bool can_run() const;

  static void wind_down_at_exit();

  std::deque<Task> queue_;
  std::optional<Reach> running_;
  std::optional<Failure> failure_;
  std::shared_ptr<Progress> progress_ = std::make_shared<Progress>();
  int64_t task_count_ = 0;
  Milestone end_;
  Signal has_news_;
  bool has_started_ = false;
  bool is_closed_ = false;
};

/// Waits for `milestone` and observes it. Returns false if the time runs out first.
bool synchronize(const Milestone& milestone, int32_t milliseconds = for_ever);

/// Whether `milestone` is reached. If so, the host has now observed it.
bool poll(const Milestone& milestone);

/// Runs a host function or callback that comes after `before`. The lock must not be held.
void run_client_code(const Milestone& before, void (*function)(void*), void* argument);

/// Whether the calling thread is inside `run_client_code`.
bool is_in_client_code();

/// Whether any stream has yet to get past a host function or a callback.
bool is_client_code_queued();

/// Whether this process was forked from one whose streams had threads, which it therefore lacks.
bool has_lost_streams();

}  // namespace stridewise::ascend

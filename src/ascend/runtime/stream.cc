#include "ascend/runtime/stream.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <set>
#include <thread>
#include <utility>

#include "ascend/runtime/recording.h"

namespace stridewise::ascend {

namespace {

// How long an exiting process waits for a host function that may never return.
constexpr int32_t exit_grace_milliseconds = 1000;

struct Threads {
  std::set<Stream*> streams;
  Milestone after_client_code;
};

std::atomic<bool> is_forked_child = false;
thread_local bool runs_client_code = false;
thread_local const Point* own_task = nullptr;

}  // namespace

void Stream::forbid_capture(std::string_view action) const {
  if (recording) {
    recording->refusal = concatenate("a stream that is being captured cannot ", action);
    fail_with(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, recording->refusal);
  }
}

Point Stream::enqueue(Task task) {
  forbid_capture("take callbacks, or events from outside the capture");
  if (is_closed_) {
    fail_with(ACL_ERROR_RT_INVALID_HANDLE, "the stream has been released");
  }
  if (!has_started_) {
    start();
  }

  Point point{progress_, ++task_count_, task.call};
  const Milestone done(point);
  end_.add(done);
  if (task.reach == Reach::client_code) {
    immortal<Threads>().after_client_code.add(done);
  }
  queue_.push_back(std::move(task));
  has_news_.notify();
  return point;
}

void Stream::wait_for(const Point& point, const Milestone& milestone) {
  enqueue({.after = point});
  end_.add(milestone);
  if (!point.is_reached()) {
    point.stream->reached.at(point.count, [weak = weak_from_this()] {
      if (const auto stream = weak.lock()) {
        stream->has_news_.notify();
      }
    });
  }
}

void Stream::throw_failure(const Milestone& milestone) {
  if (failure_ && milestone.follows(failure_->point)) {
    const Failure failure = *std::exchange(failure_, std::nullopt);
    fail_with(failure.status, "queued work failed: ", failure.message);
  }
}

void Stream::close() {
  is_closed_ = true;
  has_news_.notify();
}

void Stream::abandon() {
  close();
  std::ranges::fill(queue_, Task{});
  progress_signal().notify();

  // The client's own code may never return, and touches no device memory.
  progress_signal().wait_until(
      [&] { return running_ ? running_ == Reach::client_code : queue_.empty(); });
  Point{progress_, task_count_}.observe();
}

void Stream::start() {
  [[maybe_unused]] static const bool has_hooks = [] {
    pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
    return std::atexit(wind_down_at_exit) == 0;
  }();

  std::thread([self = shared_from_this()] { self->run(); }).detach();
  has_started_ = true;
  immortal<Threads>().streams.insert(this);
}

void Stream::run() {
  pthread_setname_np(pthread_self(), "acl stream");

  const Lock lock;
  while (true) {
    has_news_.wait_until([&] { return is_closed_ || !queue_.empty(); });
    if (queue_.empty()) {
      break;
    }
    (queue_.front().is_ready ? progress_signal() : has_news_).wait_until([&] { return can_run(); });
    run_next();
  }
  immortal<Threads>().streams.erase(this);
}

void Stream::run_next() {
  Task task = std::move(queue_.front());
  queue_.pop_front();
  const Point point{progress_, progress_->reached.count() + 1};

  aclError status = ACL_SUCCESS;
  if (task.work) {
    running_ = task.reach;
    own_task = &point;
    {
      const Unlocked unlocked;
      status = guard(task.call, ACL_ERROR_RT_INTERNAL_ERROR, task.work);
      task = {};
    }
    own_task = nullptr;
    running_.reset();
  }

  if (status != ACL_SUCCESS && !failure_) {
    failure_ = Failure{point, status, recent_message()};
  }
  progress_->reached.raise_to(point.count);
  progress_signal().notify();
}

bool Stream::can_run() const {
  if (queue_.empty()) {
    return false;
  }
  const Task& task = queue_.front();
  return (!task.after || task.after->is_reached()) && (!task.is_ready || task.is_ready());
}

// Work in the runtime's own memory finishes, since the client's static destructors may yet read
// its results. The rest is dropped: it may point into the stack of a `main` that has returned.
void Stream::wind_down_at_exit() {
  if (has_lost_streams()) {
    return;
  }

  const Lock lock;
  const std::set<Stream*>& streams = immortal<Threads>().streams;
  for (Stream* stream : streams) {
    std::ranges::replace_if(
        stream->queue_, [](const Task& task) { return task.reach != Reach::own_memory; }, Task{});
  }
  progress_signal().notify();

  const auto is_in_client = [](Stream* stream) { return stream->running_ == Reach::client_code; };
  const auto is_working = [&](Stream* stream) {
    return stream->running_ ? !is_in_client(stream) : stream->can_run();
  };
  progress_signal().wait_until([&] { return std::ranges::none_of(streams, is_in_client); },
                               exit_grace_milliseconds);
  progress_signal().wait_until([&] { return std::ranges::none_of(streams, is_working); });
}

bool synchronize(const Milestone& milestone, int32_t milliseconds) {
  if (own_task != nullptr && milliseconds == for_ever && milestone.follows(*own_task)) {
    fail("a host function cannot wait for work that is queued behind it");
  }
  progress_signal().wait_until([&] { return milestone.is_reached(); }, milliseconds);
  return poll(milestone);
}

bool poll(const Milestone& milestone) {
  if (!milestone.is_reached()) {
    return false;
  }
  milestone.observe();
  return true;
}

void run_client_code(const Milestone& before, void (*function)(void*), void* argument) {
  {
    const Lock lock;
    before.observe();
  }

  struct Scope {
    bool outer = std::exchange(runs_client_code, true);
    ~Scope() { runs_client_code = outer; }
  } const scope;
  function(argument);
}

bool is_in_client_code() {
  return runs_client_code;
}

bool is_client_code_queued() {
  return !immortal<Threads>().after_client_code.is_reached();
}

bool has_lost_streams() {
  return is_forked_child;
}

}  // namespace stridewise::ascend

// A thread that runs tasks in the order in which they come.

#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace stridewise::graph_mode {

class Queue {
 public:
  /// Waits for the tasks. If it is one of them that destroys the queue, the rest run afterwards.
  ~Queue() {
    {
      const std::lock_guard lock(shared_->mutex);
      shared_->is_closed = true;
    }
    shared_->changed.notify_one();

    if (thread_.get_id() == std::this_thread::get_id()) {
      thread_.detach();
    } else if (thread_.joinable()) {
      thread_.join();
    }
  }

  /// The task must not throw. The thread starts with the first one.
  void push(std::function<void()> task) {
    const std::lock_guard lock(shared_->mutex);
    if (!thread_.joinable()) {
      thread_ = std::thread([shared = shared_] {
        while (const std::function<void()> next = shared->pop()) {
          next();
        }
      });
    }
    shared_->tasks.push_back(std::move(task));
    shared_->changed.notify_one();
  }

 private:
  struct Shared {
    // Empty once the queue is closed and has no more.
    std::function<void()> pop() {
      std::unique_lock lock(mutex);
      changed.wait(lock, [&] { return is_closed || !tasks.empty(); });
      if (tasks.empty()) {
        return {};
      }

      std::function<void()> task = std::move(tasks.front());
      tasks.pop_front();
      return task;
    }

    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::function<void()>> tasks;
    bool is_closed = false;
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::thread thread_;
};

}  // namespace stridewise::graph_mode

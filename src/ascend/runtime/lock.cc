#include "ascend/runtime/lock.h"

#include <pthread.h>

#include <chrono>
#include <mutex>

#include "core/fail.h"

namespace stridewise::ascend {

namespace {

constinit std::mutex books;
thread_local bool holds_books = false;

void lock_books() {
  books.lock();
  holds_books = true;
}

void unlock_books() {
  holds_books = false;
  books.unlock();
}

// A child must not inherit the lock from a thread that it does not have.
[[gnu::constructor]] void lock_around_fork() {
  pthread_atfork(lock_books, unlock_books, unlock_books);
}

}  // namespace

Lock::Lock() {
  lock_books();
}

Lock::~Lock() {
  unlock_books();
}

bool Lock::is_held_by_this_thread() {
  return holds_books;
}

Unlocked::Unlocked() {
  unlock_books();
}

Unlocked::~Unlocked() {
  lock_books();
}

bool Signal::wait_until(FunctionRef<bool()> holds, int32_t milliseconds) {
  if (milliseconds < for_ever) {
    fail("the timeout must be -1 or more; got ", milliseconds);
  }

  std::unique_lock lock(books, std::adopt_lock);
  bool has_come = true;
  if (milliseconds == for_ever) {
    condition_.wait(lock, holds);
  } else {
    has_come = condition_.wait_for(lock, std::chrono::milliseconds(milliseconds), holds);
  }
  lock.release();
  return has_come;
}

Signal& progress_signal() {
  return immortal<Signal>();
}

}  // namespace stridewise::ascend

#include "runtime/thread_pool.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <optional>
#include <thread>

#include "runtime/affinity.h"
#include "runtime/float_mode.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace stridewise {
namespace {

// Long enough to bridge the gap between two layers called from Python, and short enough that an
// idle process soon stops spending its CPU quota.
constexpr std::chrono::microseconds spin_time{1000};

// A task's data lies in its owner's cache, and so will the next job's. Taking the task moves both,
// which costs more than waiting this long for an owner who is nearly done.
constexpr std::chrono::microseconds grace_time{4};

void relax() {
#if defined(__x86_64__)
  _mm_pause();
#else
  asm volatile("yield");
#endif
}

// Spins briefly, then gives way, in case the thread that we wait for needs this processor.
template <class Condition>
bool poll(const Condition& condition) {
  for (int attempt = 0; attempt < 256; ++attempt) {
    if (condition()) {
      return true;
    }
    relax();
  }
  std::this_thread::yield();
  return false;
}

// std::atomic::wait would do, but it loses wake-ups in some releases of libstdc++.
template <class Word>
void futex(std::atomic<Word>& word, int operation, int value) {
  static_assert(sizeof(word) == sizeof(int));
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

// The threads run this code for as long as the process lives, so `dlclose` must not unload
// whichever library holds it. That may be a plug-in that linked us statically, with flags of its
// own choosing.
[[gnu::constructor]] void keep_code_loaded() {
  Dl_info library = {};
  if (dladdr(&spin_time, &library) != 0 &&
      dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) {
    dlerror();  // The code is in the program itself, which is not to see this error.
  }
}

}  // namespace

bool ThreadPool::try_run(int64_t count, int threads, Task task) {
  if (busy_.exchange(true, std::memory_order_acquire)) {
    return false;
  }

  threads = add_seats(threads);
  const Job job = {task, float_mode(), threads};
  for (int worker = 0; worker < threads; ++worker) {
    Seat& seat = *seats_[worker];
    seat.next.store(first_task_of(worker, count, threads), std::memory_order_relaxed);
    seat.end = first_task_of(worker + 1, count, threads);
    seat.job = job;
  }
  for (int worker = 1; worker < threads; ++worker) {
    if (seats_[worker]->state.exchange(State::invited) == State::asleep) {
      futex(seats_[worker]->state, FUTEX_WAKE_PRIVATE, 1);
    }
  }

  run_tasks(job, 0);

  // Withdraw the invitations that nobody took up, and wait for those that somebody did.
  for (int worker = 1; worker < threads; ++worker) {
    std::atomic<State>& state = seats_[worker]->state;
    State expected = State::invited;
    if (state == expected) {
      state.compare_exchange_strong(expected, State::idle);
    }
    while (!poll([&] { return state != State::working; })) {
    }
  }

  busy_.store(false, std::memory_order_release);
  return threads > 0;
}

// Returns how many seats can be used, which is fewer than wanted if the system refuses a thread.
int ThreadPool::add_seats(int wanted) noexcept {
  try {
    for (; seat_count_ < wanted; ++seat_count_) {
      seats_[seat_count_] = std::make_unique<Seat>();
      if (seat_count_ > 0) {
        const ProcessorSet processors = ProcessorSet::for_workers();
        std::thread worker(&ThreadPool::serve, this, seat_count_);
        processors.confine(worker.native_handle());
        pthread_setname_np(worker.native_handle(), "stridewise");
        worker.detach();
      }
    }
  } catch (const std::exception&) {
    return seat_count_;
  }
  return wanted;
}

void ThreadPool::serve(int worker) noexcept {
  std::atomic<State>& state = seats_[worker]->state;
  while (true) {
    const auto deadline = std::chrono::steady_clock::now() + spin_time;
    while (!poll([&] { return state == State::invited; }) &&
           std::chrono::steady_clock::now() < deadline) {
    }

    State expected = State::invited;
    if (state.compare_exchange_strong(expected, State::working)) {
      const Job job = seats_[worker]->job;
      set_float_mode(job.float_mode);
      run_tasks(job, worker);
      state.store(State::idle, std::memory_order_release);
    } else if (std::chrono::steady_clock::now() >= deadline &&
               state.compare_exchange_strong(expected, State::asleep)) {
      while (state == State::asleep) {
        futex(state, FUTEX_WAIT_PRIVATE, static_cast<int>(State::asleep));
      }
    }
  }
}

// Looking before taking leaves an empty seat's line with its owner.
void ThreadPool::run_tasks(const Job& job, int worker) noexcept {
  std::optional<std::chrono::steady_clock::time_point> grace_end;
  const auto is_in_grace = [&] {
    const auto now = std::chrono::steady_clock::now();
    grace_end = grace_end.value_or(now + grace_time);
    return now < *grace_end;
  };

  for (int turn = 0; turn < job.threads; ++turn) {
    Seat& seat = *seats_[(worker + turn) % job.threads];
    const auto has_tasks = [&] { return seat.next.load(std::memory_order_relaxed) < seat.end; };
    while (turn > 0 && has_tasks() && seat.state != State::invited && is_in_grace()) {
      relax();
    }
    while (has_tasks()) {
      if (const int64_t index = seat.next++; index < seat.end) {
        job.task(index, worker);
      }
    }
  }
}

}  // namespace stridewise

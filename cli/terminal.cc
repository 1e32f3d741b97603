#include "terminal.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <utility>

#include "core/fail.h"

namespace stridewise::cli {

Progress::Progress(std::string activity) : activity_(std::move(activity)) {
  if (isatty(STDERR_FILENO) != 0) {
    thread_ = std::thread([this] { draw_until_done(); });
  }
}

Progress::~Progress() {
  if (thread_.joinable()) {
    {
      const std::lock_guard lock(mutex_);
      is_done_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }
}

void Progress::update(std::string activity) {
  const std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
}

void Progress::draw_until_done() {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();

  // Spaces erase what was there, since not every terminal has an escape sequence for that.
  int width = 0;
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, 500ms, [this] { return is_done_; })) {
    const std::string line =
        concatenate(activity_, " (", (std::chrono::steady_clock::now() - start) / 1s, " s)");
    width = std::max(width, static_cast<int>(line.size()));
    std::fprintf(stderr, "\r%-*s", width, line.c_str());
  }

  if (width > 0) {
    std::fprintf(stderr, "\r%*s\r", width, "");
  }
}

}  // namespace stridewise::cli

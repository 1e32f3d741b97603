#include "terminal.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <utility>

#include "core/fail.h"
#include "formats/printable.h"

namespace stridewise::cli {

std::string error_line(std::string_view message) {
  return concatenate("stridewise: ", formats::printable(message), "\n");
}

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

void Progress::print(std::FILE* stream, std::string_view lines) {
  const std::lock_guard lock(mutex_);
  if (!lines.empty()) {
    erase();
    std::fwrite(lines.data(), 1, lines.size(), stream);
    std::fflush(stream);
  }
}

// With spaces, since not every terminal has an escape sequence for that.
void Progress::erase() {
  if (drawn_width_ > 0) {
    std::fprintf(stderr, "\r%*s\r", std::exchange(drawn_width_, 0), "");
  }
}

void Progress::draw_until_done() {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();

  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, 500ms, [this] { return is_done_; })) {
    erase();
    const std::string line =
        concatenate(activity_, " (", (std::chrono::steady_clock::now() - start) / 1s, " s)");
    drawn_width_ = std::fprintf(stderr, "%s", line.c_str());
  }
  erase();
}

}  // namespace stridewise::cli

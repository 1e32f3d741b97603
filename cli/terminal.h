#pragma once

#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace stridewise::cli {

/// A line for standard error. The message may quote any file's name.
std::string error_line(std::string_view message);

/// While it lives, a line on standard error says what is going on and for how long. It shows
/// nothing unless that is a terminal and the work lasts half a second, and it leaves nothing.
class Progress {
 public:
  explicit Progress(std::string activity);
  ~Progress();

  void update(std::string activity);

  /// Writes whole lines at once, clear of its own.
  void print(std::FILE* stream, std::string_view lines);

 private:
  void erase();
  void draw_until_done();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::string activity_;
  int drawn_width_ = 0;
  bool is_done_ = false;
  std::thread thread_;
};

}  // namespace stridewise::cli

#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace stridewise::cli {

/// While it lives, a line on standard error says what is going on and for how long. It shows
/// nothing unless that is a terminal and the work lasts half a second, and it leaves nothing.
class Progress {
 public:
  explicit Progress(std::string activity);
  ~Progress();

  void update(std::string activity);

 private:
  void draw_until_done();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::string activity_;
  bool is_done_ = false;
  std::thread thread_;
};

}  // namespace stridewise::cli

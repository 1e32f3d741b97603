#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <string>

namespace stridewise::formats {

/// A fresh name in a folder. Whatever still bears it at the end of its life is removed.
class TemporaryName {
 public:
  explicit TemporaryName(const std::filesystem::path& folder);
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName();

  const char* c_str() const { return path_->c_str(); }

  /// Removes the files of all living names. A signal handler may call it, on any thread.
  static void remove_all() noexcept;

 private:
  std::unique_ptr<const std::string> path_;
  std::atomic<const std::string*>& entry_;
};

}  // namespace stridewise::formats

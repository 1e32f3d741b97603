// Writes a file so that nobody ever finds half of it.

#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

namespace stridewise::formats {

class TemporaryName;

/// New contents for a file, which wait in a temporary beside it. Unless they are committed, the
/// temporary goes and an existing file stays as it was. Threads may stage files at once, and
/// the last to commit to a path wins.
///
/// Symbolic links are followed, and an existing file keeps its permissions. What cannot be
/// replaced, such as a FIFO, a device or /dev/stdout, is written directly and at once.
class StagedFile {
 public:
  StagedFile(const std::string& path, std::initializer_list<std::string_view> parts);
  StagedFile(StagedFile&& other) noexcept;
  ~StagedFile();

  /// Puts the temporary in the file's place.
  void commit();

 private:
  std::string target_;
  std::unique_ptr<TemporaryName> temporary_;
};

inline void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  StagedFile(path, parts).commit();
}

/// Throws what writing `path` is sure to throw, and changes nothing.
void check_writable(const std::string& path);

/// Removes the temporaries of all staged files. This is for the handler of a signal that ends the
/// process.
void remove_unfinished_files() noexcept;

}  // namespace stridewise::formats

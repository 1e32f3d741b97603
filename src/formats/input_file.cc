#include "formats/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

namespace stridewise::formats {

InputFile::InputFile(const std::string& path)
    : file_(check_call(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open")) {}

std::string InputFile::read(size_t count) {
  constexpr size_t piece = size_t{1} << 20;

  std::string bytes;
  while (bytes.size() < count) {
    const size_t start = bytes.size();
    bytes.resize(start + std::min(piece, count - start));

    const size_t end = start + read_into(std::as_writable_bytes(std::span(bytes)).subspan(start));
    if (end < bytes.size()) {
      bytes.resize(end);
      break;
    }
  }
  return bytes;
}

std::string_view InputFile::peek(size_t count) {
  peeked_ = read(std::max(count, peeked_.size()));
  return std::string_view{peeked_}.substr(0, count);
}

size_t InputFile::read_into(std::span<std::byte> buffer) {
  size_t filled = std::min(buffer.size(), peeked_.size());
  if (filled > 0) {
    std::memcpy(buffer.data(), peeked_.data(), filled);
    peeked_.erase(0, filled);
  }

  while (filled < buffer.size()) {
    const ssize_t count = ::read(file_.number(), &buffer[filled], buffer.size() - filled);
    if (count == 0) {
      break;
    }
    if (count > 0 || errno != EINTR) {
      filled += check_call(count, "read");
    }
  }
  return filled;
}

std::optional<int64_t> InputFile::remaining() const {
  struct stat status = {};
  check_call(fstat(file_.number(), &status), "read");
  if (!S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  return status.st_size - check_call(lseek(file_.number(), 0, SEEK_CUR), "read") +
         std::ssize(peeked_);
}

}  // namespace stridewise::formats

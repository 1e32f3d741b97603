#include "formats/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <charconv>
#include <cstdio>
#include <filesystem>
#include <optional>

#include "formats/descriptor.h"
#include "formats/temporary_name.h"

namespace stridewise::formats {
namespace {

using Path = std::filesystem::path;
using Parts = std::initializer_list<std::string_view>;

// The 1 of /dev/fd/1. Such a path stands for a stream that is already open, perhaps on a file
// that the shell is appending to.
std::optional<int> descriptor_named_by(const Path& path) {
  const std::string name = path.filename();
  const char* end = name.data() + name.size();
  int number = -1;
  std::error_code ignored;
  if (std::from_chars(name.data(), end, number).ptr != end || number < 0 ||
      !std::filesystem::equivalent(path.parent_path(), "/dev/fd", ignored)) {
    return std::nullopt;
  }
  return number;
}

// Unlike `canonical`, this also follows a link to a file that does not exist yet.
Path follow_links(Path path) {
  constexpr int most_links = 40;

  for (int count = 0; count < most_links; ++count) {
    std::error_code not_a_link;
    const Path target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link || descriptor_named_by(path)) {
      return path;
    }
    path = path.parent_path() / target;
  }
  fail("cannot write: too many levels of symbolic links");
}

void write_parts(const Descriptor& file, Parts parts) {
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const ssize_t count = write(file.number(), rest.data(), rest.size());
      if (count >= 0 || errno != EINTR) {
        rest.remove_prefix(check_call(count, "write"));
      }
    }
  }
}

void write_stream(int opened, Parts parts) {
  Descriptor stream(check_call(opened, "write"));
  write_parts(stream, parts);
  stream.close();
}

// Only root may give a file away, and some file systems have no permissions, so each step may
// fail. The file then stays private to its writer.
void inherit_access(const Descriptor& file, const struct stat& old) {
  const bool same_group = fchown(file.number(), old.st_uid, old.st_gid) == 0 ||
                          fchown(file.number(), static_cast<uid_t>(-1), old.st_gid) == 0;
  fchmod(file.number(), old.st_mode & (same_group ? 0777 : 0707));
}

std::unique_ptr<TemporaryName> write_beside(const Path& path, const std::optional<struct stat>& old,
                                            Parts parts) {
  auto temporary = std::make_unique<TemporaryName>(path.parent_path());
  Descriptor file(check_call(
      open(temporary->c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666),
      "create a file in its folder"));
  write_parts(file, parts);

  if (old) {
    inherit_access(file, *old);

    // Otherwise a power cut could lose the old contents before the new ones reach the disk.
    check_call(fsync(file.number()), "write");
  }

  file.close();
  return temporary;
}

}  // namespace

StagedFile::StagedFile(const std::string& path, Parts parts) : target_(follow_links(path)) {
  struct stat status = {};

  if (const std::optional<int> number = descriptor_named_by(target_)) {
    write_stream(dup(*number), parts);
  } else if (stat(target_.c_str(), &status) != 0) {
    temporary_ = write_beside(target_, std::nullopt, parts);
  } else if (S_ISREG(status.st_mode)) {
    // Renaming would replace even a file that its owner has protected.
    check_call(access(target_.c_str(), W_OK), "write");
    temporary_ = write_beside(target_, status, parts);
  } else {
    write_stream(open(target_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY), parts);
  }
}

StagedFile::StagedFile(StagedFile&&) noexcept = default;
StagedFile::~StagedFile() = default;

void StagedFile::commit() {
  if (temporary_) {
    check_call(std::rename(temporary_->c_str(), target_.c_str()), "write");
    temporary_.reset();
  }
}

void check_writable(const std::string& path) {
  const Path target = follow_links(path);
  struct stat status = {};

  if (const std::optional<int> number = descriptor_named_by(target)) {
    check_call(fcntl(*number, F_GETFL), "write");
    return;
  }

  const int found = stat(target.c_str(), &status);
  if (found == 0 || errno == ENAMETOOLONG) {
    check_call(access(target.c_str(), W_OK), "write");
  }
  if (found == 0 && S_ISDIR(status.st_mode)) {
    fail("cannot write: ", std::generic_category().message(EISDIR));
  }

  // A folder's permissions do not tell the whole story, so this makes a file there.
  if (found != 0 || S_ISREG(status.st_mode)) {
    write_beside(target, std::nullopt, {});
  }
}

void remove_unfinished_files() noexcept {
  TemporaryName::remove_all();
}

}  // namespace stridewise::formats

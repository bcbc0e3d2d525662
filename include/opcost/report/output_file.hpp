#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <opcost/measure/failure.hpp>
#include <opcost/workload/parse.hpp>
#include <string>
#include <string_view>

namespace opcost {

namespace detail {

/// A full or failing disk is the system's fault; a missing folder or permission is the caller's.
[[noreturn]] inline void cannot_write(const std::string& path, int cause) {
  const std::string text = "cannot write " + in_quotes(path) + ": " + std::strerror(cause);
  if (cause == ENOSPC || cause == EDQUOT || cause == EIO || cause == EFBIG || cause == EPIPE)
    throw system_failure(text);
  throw error(text);
}

/// Writes everything and closes the file. Returns the cause of a failure, or 0.
inline int write_and_close(int file, std::string_view text, bool flush_to_disk) {
  int cause = 0;
  while (cause == 0 && !text.empty()) {
    const ssize_t written = ::write(file, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      cause = errno;
    }
  }
  if (cause == 0 && flush_to_disk && ::fsync(file) != 0) cause = errno;
  if (::close(file) != 0 && cause == 0) cause = errno;
  return cause;
}

/// The file behind any symbolic links, so that replacing it keeps them.
inline std::string resolved(const std::string& path) {
  char real[PATH_MAX];
  return ::realpath(path.c_str(), real) != nullptr ? std::string{real} : path;
}

}  // namespace detail

/// Throws now if `path` cannot be written later, so that long work is not lost to a typo.
inline void check_writable(const std::string& path) {
  struct stat existing {};
  const bool exists = ::stat(path.c_str(), &existing) == 0;
  if (path.empty()) detail::cannot_write(path, ENOENT);
  if (exists && S_ISDIR(existing.st_mode)) detail::cannot_write(path, EISDIR);
  if (exists && ::access(path.c_str(), W_OK) != 0) detail::cannot_write(path, errno);
  if (exists && !S_ISREG(existing.st_mode)) return;
  const std::string target = detail::resolved(path);
  const std::string folder = target.substr(0, target.rfind('/') + 1) + ".";
  if (::access(folder.c_str(), W_OK) != 0) detail::cannot_write(path, errno);
}

/// Replaces a file in one step: after a failure or an interruption the old one is whole.
/// A pipe or a device, such as /dev/stdout, is written in place.
inline void write_file(const std::string& path, std::string_view text) {
  check_writable(path);
  struct stat existing {};
  const bool exists = ::stat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    const int file = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
    const int cause = file < 0 ? errno : detail::write_and_close(file, text, false);
    if (cause != 0) detail::cannot_write(path, cause);
    return;
  }
  const std::string target = detail::resolved(path);
  const std::string draft = target + ".part" + std::to_string(::getpid());
  const int file = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) detail::cannot_write(path, errno);
  if (exists) ::fchmod(file, existing.st_mode & 07777U);
  int cause = detail::write_and_close(file, text, true);
  if (cause == 0 && std::rename(draft.c_str(), target.c_str()) != 0) cause = errno;
  if (cause != 0) {
    ::unlink(draft.c_str());
    detail::cannot_write(path, cause);
  }
}

}  // namespace opcost

#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <opcost/text/parse.hpp>
#include <opcost/workload/failure.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace opcost {

namespace detail {

/// A full or failing disk is the system's fault; a missing folder or permission is the caller's.
[[noreturn]] inline void cannot_write(const std::string& path, int cause) {
  const std::string text = "cannot write " + in_quotes(path) + ": " + std::strerror(cause);
  if (cause == ENOSPC || cause == EDQUOT || cause == EIO || cause == EFBIG || cause == EPIPE)
    throw system_failure(text);
  throw error(text);
}

/// Returns the cause of a failure, or 0.
inline int write_all(int file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(file, text.data(), text.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) text.remove_prefix(static_cast<std::size_t>(written));
  }
  return 0;
}

/// The file behind any symbolic links, even if it does not exist yet, so that the links are kept.
inline std::filesystem::path link_target(const std::string& path) {
  constexpr int most_links = 40;  // As in Linux.
  std::filesystem::path target = path;
  for (int link = 0; link < most_links; ++link) {
    std::error_code no_link;
    const std::filesystem::path next = std::filesystem::read_symlink(target, no_link);
    if (no_link) return target;
    target = target.parent_path() / next;
  }
  cannot_write(path, ELOOP);
}

/// The standard stream that is redirected to this file, if one is. Replacing the file would lose
/// all that the stream has written and will write.
inline std::FILE* stream_into(const struct stat& file) {
  for (std::FILE* stream : {stdout, stderr}) {
    struct stat held {};
    if (::fstat(::fileno(stream), &held) == 0 && held.st_dev == file.st_dev &&
        held.st_ino == file.st_ino)
      return stream;
  }
  return nullptr;
}

/// A pipe, a device or a standard stream, where writing replaces nothing.
inline bool is_written_in_place(const std::string& path) {
  struct stat file {};
  return ::stat(path.c_str(), &file) == 0 &&
         (!S_ISREG(file.st_mode) || stream_into(file) != nullptr);
}

inline void write_in_place(const std::string& path, std::FILE* stream, std::string_view text) {
  if (stream != nullptr) std::fflush(stream);
  const int file =
      stream != nullptr ? ::dup(::fileno(stream)) : ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0) cannot_write(path, errno);
  const int cause = write_all(file, text);
  ::close(file);
  if (cause != 0) cannot_write(path, cause);
}

/// Writes a draft beside the file, then renames it. `mode` is that of the file it replaces.
inline void write_through_draft(const std::string& path, std::optional<mode_t> mode,
                                std::string_view text) {
  const std::filesystem::path target = link_target(path);
  std::filesystem::path draft;
  int file = -1;
  // Another writer may hold a name, or one that was killed may have left it behind.
  for (int attempt = 0; file < 0; ++attempt) {
    draft = target.parent_path() / (".opcost-draft-" + std::to_string(attempt));
    file = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0 && errno != EEXIST) cannot_write(path, errno);
  }
  if (mode) ::fchmod(file, *mode);
  int cause = write_all(file, text);
  if (cause == 0 && ::fsync(file) != 0) cause = errno;
  if (::close(file) != 0 && cause == 0) cause = errno;
  if (cause == 0 && std::rename(draft.c_str(), target.c_str()) != 0) cause = errno;
  if (cause == 0) return;
  ::unlink(draft.c_str());
  cannot_write(path, cause);
}

}  // namespace detail

/// Throws now if `path` cannot be written later, so that long work is not lost to a typo.
inline void check_writable(const std::string& path) {
  struct stat existing {};
  const bool exists = ::stat(path.c_str(), &existing) == 0;
  if (!exists && (errno != ENOENT || path.empty())) detail::cannot_write(path, errno);
  if (exists && S_ISDIR(existing.st_mode)) detail::cannot_write(path, EISDIR);
  if (exists && ::access(path.c_str(), W_OK) != 0) detail::cannot_write(path, errno);
  if (detail::is_written_in_place(path)) return;
  const std::filesystem::path folder = detail::link_target(path).parent_path() / ".";
  if (::access(folder.c_str(), W_OK) != 0) detail::cannot_write(path, errno);
}

/// Replaces a file in one step: after a failure or an interruption the old one is whole.
/// A pipe, a device, or the file that standard output goes to is written in place.
inline void write_file(const std::string& path, std::string_view text) {
  check_writable(path);
  struct stat existing {};
  if (::stat(path.c_str(), &existing) != 0) return detail::write_through_draft(path, {}, text);
  if (detail::is_written_in_place(path))
    return detail::write_in_place(path, detail::stream_into(existing), text);
  detail::write_through_draft(path, existing.st_mode & 07777U, text);
}

}  // namespace opcost

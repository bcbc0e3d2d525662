#include <doctest/doctest.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <iterator>
#include <opcost/report/output_file.hpp>

#include "support/errors.hpp"
#include "support/scratch_folder.hpp"

using namespace opcost;

TEST_CASE("a write that fails half way leaves the old file whole, and nothing beside it") {
  const testing::scratch_folder folder;
  const std::string path = folder.write("profile", "old");
  rlimit usual{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const rlimit tight{10, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tight);
  const std::string thrown =
      testing::error_from<system_failure>([&] { write_file(path, std::string(100, 'x')); });
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  CHECK(testing::contains(thrown, "File too large"));
  CHECK(folder.read("profile") == "old");
  CHECK(std::distance(std::filesystem::directory_iterator{folder / ""}, {}) == 1);
}

TEST_CASE("a draft that a killed writer left neither blocks nor is touched") {
  const testing::scratch_folder folder;
  folder.write(".opcost-draft-0", "half");
  const std::string longest_name(255, 'n');
  write_file(folder / longest_name, "new");
  CHECK(folder.read(longest_name) == "new");
  CHECK(folder.read(".opcost-draft-0") == "half");
}

TEST_CASE("a replaced file keeps its permissions, and a link to a new file stays a link") {
  namespace fs = std::filesystem;
  const testing::scratch_folder folder;
  fs::create_symlink("real", folder / "link");
  write_file(folder / "link", "first");
  fs::permissions(folder / "real", fs::perms::owner_read | fs::perms::owner_write);
  write_file(folder / "link", "second");
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(folder.read("real") == "second");
  CHECK(fs::status(folder / "real").permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
  fs::create_symlink("loop", folder / "loop");
  OPCOST_CHECK_ERROR("symbolic links", write_file(folder / "loop", ""));
}

TEST_CASE("a standard stream that is appended to a log does not replace the log") {
  const testing::scratch_folder folder;
  const int log = ::open(folder.write("log", "earlier\n").c_str(), O_WRONLY | O_APPEND);
  const int usual = ::dup(STDERR_FILENO);
  ::dup2(log, STDERR_FILENO);
  const std::string thrown = testing::error_from([] { write_file("/dev/stderr", "report\n"); });
  ::dup2(usual, STDERR_FILENO);
  ::close(usual);
  ::close(log);
  CHECK(thrown == "no error");
  CHECK(folder.read("log") == "earlier\nreport\n");
}

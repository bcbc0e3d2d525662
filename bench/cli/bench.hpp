#pragma once

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <opcost/workload/failure.hpp>
#include <string>
#include <vector>

#include "command.hpp"

namespace opcost::cli {

inline std::string suite_path() {
  const auto folder = program_folder();
  // Installed side by side, or in a build tree.
  for (const auto& place : {folder, folder.parent_path() / "suite"}) {
    if (std::filesystem::exists(place / "opcost-bench")) return place / "opcost-bench";
  }
  throw system_failure("there is no opcost-bench beside this program, in " + folder.string() +
                       "; building it needs Google Benchmark (Debian: libbenchmark-dev)");
}

/// Replaces this process by `opcost-bench`, which reads its own arguments.
[[noreturn]] inline void exec_suite(std::vector<std::string> words) {
  std::string path = suite_path();
  std::vector<char*> argv{path.data()};
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  std::signal(SIGPIPE, SIG_DFL);  // An ignored signal would stay ignored in the new program.
  ::execv(path.c_str(), argv.data());
  throw system_failure("cannot run " + path + ": " + std::strerror(errno));
}

}  // namespace opcost::cli

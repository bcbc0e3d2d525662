#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/scratch_folder.hpp"

namespace opcost::testing {

struct program_result {
  int status;  ///< Above 128 if a signal ended the program.
  std::string out;
  std::string err;
};

/// Runs the built `opcost`, whose path Meson passes in OPCOST_PROGRAM.
inline program_result run_program(const std::vector<std::string>& arguments) {
  if (std::getenv("OPCOST_PROGRAM") == nullptr)
    throw std::runtime_error("OPCOST_PROGRAM is not set");
  std::string line = "\"$OPCOST_PROGRAM\"";
  for (const std::string& argument : arguments) {
    line += " '";
    for (const char letter : argument) line += letter == '\'' ? "'\\''" : std::string(1, letter);
    line += "'";
  }
  const scratch_folder folder;
  line += " </dev/null >'" + folder / "out" + "' 2>'" + folder / "err" + "'";
  const int status = std::system(line.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), folder.read("out"),
          folder.read("err")};
}

}  // namespace opcost::testing

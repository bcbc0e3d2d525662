#pragma once

#include <string>
#include <vector>

namespace opcost::cli {

/// Replaces this process by `opcost-bench`, which reads its own arguments.
[[noreturn]] void exec_suite(std::vector<std::string> words);

}  // namespace opcost::cli

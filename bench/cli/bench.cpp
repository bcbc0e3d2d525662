#include "bench.hpp"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <opcost/measure/failure.hpp>

#include "command.hpp"

namespace opcost::cli {
namespace {

std::string suite_path() {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  // Installed side by side, or in a build tree.
  for (const auto& place : {folder, folder.parent_path() / "suite"}) {
    if (std::filesystem::exists(place / "opcost-bench")) return place / "opcost-bench";
  }
  throw system_failure("there is no opcost-bench beside this program, in " + folder.string() +
                       "; building it needs Google Benchmark (Debian: libbenchmark-dev)");
}

class bench_command final : public command {
 public:
  description describe() const override {
    return {9, "bench", "Run the benchmark suite against the speed of light",
            "opcost bench --benchmark_filter=softmax"};
  }
  void declare(arguments& /*args*/) override {}
  exit_status run(output_format format) override { exec_suite({"--format", name_of(format)}); }
};

const command_entry<bench_command> bench_entry;

}  // namespace

void exec_suite(std::vector<std::string> words) {
  std::string path = suite_path();
  std::vector<char*> argv{path.data()};
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  std::signal(SIGPIPE, SIG_DFL);  // An ignored signal would stay ignored in the new program.
  ::execv(path.c_str(), argv.data());
  throw system_failure("cannot run " + path + ": " + std::strerror(errno));
}

}  // namespace opcost::cli

#include <algorithm>
#include <opcost/suite/compare.hpp>
#include <string>
#include <vector>

#include "command.hpp"

namespace opcost::cli {
namespace {

class compare_command final : public command {
 public:
  description describe() const override {
    return {
        10, "compare", "List the benchmarks that changed by more than their noise",
        "opcost compare old.json new.json\n"
        "opcost compare old.json new.json --threshold 10 --format json",
        "The files are Google Benchmark's JSON, as from `opcost bench --benchmark_out=FILE`.\n"
        "Exits with 1 if a benchmark broke, or slowed beyond both its noise and the threshold."};
  }

  void declare(arguments& args) override {
    args.option("files", files_, "OLD.json NEW.json", "The two runs");
    args.option("--threshold", threshold_, "PERCENT",
                "The largest slowdown that passes (default: 5)");
    args.flag("--all", all_, "Also list what did not change, as JSON and CSV always do");
  }

  exit_status run(output_format format) override {
    if (files_.size() != 2) throw error("compare takes two files: OLD.json NEW.json");
    const double threshold = detail::naming("--threshold", [this] { return threshold_fraction(); });
    const benchmark_results old = read_benchmark_results(files_[0]);
    suite::comparison result = suite::compare(old, read_benchmark_results(files_[1]));
    auto& changes = result.changes;
    const auto failing = std::count_if(changes.begin(), changes.end(),
                                       [&](const auto& row) { return row.fails(threshold); });

    if (format == output_format::json) {
      print(json::document()
                .set("threshold", threshold)
                .set("passed", failing == 0)
                .set("notes", json::array_of(result.notes))
                .set("benchmarks", suite::changes_table(changes, threshold).to_json())
                .dump());
    } else if (format == output_format::csv) {
      print(suite::changes_table(changes, threshold).to_csv());
    } else {
      const auto is_same = [](const auto& row) { return row.verdict == suite::verdict::same; };
      const std::size_t all = changes.size();
      const auto same = std::count_if(changes.begin(), changes.end(), is_same);
      if (!all_) std::erase_if(changes, is_same);
      if (!changes.empty()) print(suite::changes_table(changes, threshold).to_text() + "\n");
      print(fmt::format(
          "benchmarks: {}; within their noise: {}; failing at a threshold of {:g}%: {}\n", all,
          same, 100 * threshold, failing));
    }
    for (const std::string& text : result.notes) note(text);
    return failing == 0 ? done : check_failed;
  }

 private:
  double threshold_fraction() const {
    if (threshold_.empty()) return 0.05;
    const double percent =
        parse_real(threshold_.substr(0, threshold_.size() - (threshold_.ends_with('%') ? 1 : 0)));
    if (percent < 0) throw error("it must not be negative");
    return percent / 100;
  }

  std::vector<std::string> files_;
  std::string threshold_;
  bool all_ = false;
};

const command_entry<compare_command> compare_entry;

}  // namespace
}  // namespace opcost::cli

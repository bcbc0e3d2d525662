#include <opcost/import/trace.hpp>
#include <opcost/report/output_guard.hpp>
#include <opcost/report/timings.hpp>
#include <opcost/report/trace.hpp>
#include <opcost/report/trace_timings.hpp>

#include "command.hpp"
#include "hot_loops.hpp"
#include "operator_choice.hpp"

namespace opcost::cli {
namespace {

class trace_command final : public command {
 public:
  description describe() const override {
    return {
        6, "trace", "Explain a PyTorch trace: MFU, HFU and where the time was lost",
        "opcost trace run.json.gz\n"
        "opcost trace run.json.gz --by shape --top 20 --html report.html\n"
        "opcost trace ranks/ --device a100-sxm-40gb --timings-out timings.csv",
        "Record with torch.profiler.profile(record_shapes=True), and with_stack=True for modules.\n"
        "Operators are ranked by time lost: measured time less the roofline bound."};
  }

  void declare(arguments& args) override {
    args.option("files", files_, "FILE",
                "Traces, plain or gzipped; several, or a folder, are ranks");
    args.option("--device", device_, "D", "A device id or a profile (default: from the trace)");
    args.choice("--by", by_, "Rows of the table and of CSV (default: op)");
    args.option("--top", top_, "N", "Rows on a terminal (default: 10)");
    args.flag("--tf32", tf32_, "Count all float matmuls, convolutions and attention as TF32");
    args.flag("--no-tf32", no_tf32_, "Count none so (default: as the kernels' names say)");
    args.option("--html", html_, "OUT", "Also write a self-contained page");
    args.option("--timings-out", timings_, "OUT", "Also write measured times for opcost calibrate");
  }

  exit_status run(output_format format) override {
    const trace_view view = chosen_view();
    check_outputs({{html_, page_output}, {timings_, timings_output}}, files_, {device_});

    const trace_summary trace = traces_from(files_, chosen_options());
    for (const std::string& warning : trace.warnings) note("warning: " + warning);
    if (format == output_format::table) {
      print(trace_text(trace, view));
    } else {
      for (const std::string& hint : trace.hints) note(hint);
      print(format == output_format::json ? trace_json(trace).dump()
                                          : trace_table(trace, view.by).to_csv());
    }
    if (!html_.empty()) write_file(html_, to_html(trace_page(trace)));
    if (!timings_.empty()) write_measured_times(trace);
    return done;
  }

 private:
  trace_view chosen_view() const {
    trace_view view;
    if (top_ && *top_ < 1) throw error("--top: must be at least 1");
    if (top_) view.rows = static_cast<std::size_t>(*top_);
    if (by_) view.by = *by_;
    return view;
  }

  trace_options chosen_options() const {
    if (tf32_ && no_tf32_) throw error("give either --tf32 or --no-tf32");
    trace_options options;
    if (tf32_ || no_tf32_) options.tf32 = tf32_ ? tf32_reading::always : tf32_reading::never;
    if (!device_.empty()) options.target = profile_from(device_);
    return options;
  }

  void write_measured_times(const trace_summary& trace) const {
    const timing_table timings = trace_timings(trace);
    if (timings.rows.empty())
      throw error("--timings-out: no operator has both a time and an exact cost");
    write_timings(timings_, timings);
    note(fmt::format("wrote {} timings to {}", timings.rows.size(), timings_));
  }

  std::vector<std::string> files_;
  std::string device_, html_, timings_;
  std::optional<trace_grouping> by_;
  std::optional<std::int64_t> top_;
  bool tf32_ = false, no_tf32_ = false;
};

const command_entry<trace_command> trace_entry;

}  // namespace
}  // namespace opcost::cli

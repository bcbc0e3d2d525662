#include <opcost/report/operator.hpp>

#include "command.hpp"
#include "operator_choice.hpp"

#ifdef OPCOST_WITH_FILES
#include <opcost/aten/operators.hpp>
#include <opcost/import/calls.hpp>
#include <opcost/report/call_list.hpp>
#endif

namespace opcost::cli {
namespace {

class cost_command final : public command {
 public:
  description describe() const override {
    return {1, "cost", "Count an operator's FLOPs and bytes, and bound and predict its time",
            "opcost cost gemm m=4096 n=4096 k=4096 dtype=bf16 --device h100-sxm\n"
            "opcost cost conv batch=8 c_in=3 c_out=64 input=224x224 kernel=7 stride=2 padding=3 "
            "dtype=f16\n"
            "opcost cost attention batch=1 q_heads=32 kv_heads=8 q_len=2k head_dim=128 mask=causal "
            "dtype=bf16\n"
            "opcost cost --calls calls.jsonl --format json",
            operator_help()};
  }

  void declare(arguments& args) override {
    args.option("operator", words_, "NAME KEY=VALUE", "The operator and its fields");
    args.flag("--backward", backward_, "Cost the operator's backward pass");
    args.option("--calls", calls_, "FILE.jsonl",
                "Cost PyTorch operator calls, one JSON object a line");
    args.option("--device", device_, "ID|PROFILE", "Add a lower bound and a prediction");
    args.choice("--launch", launch_, "Launch cost to predict with (default: stream)");
    args.choice("--cache", cache_, "Cache state to predict for (default: cold)");
  }

  exit_status run(output_format format) override {
    if (device_.empty() && (launch_ || cache_)) throw error("--launch and --cache need --device");
    if (!device_.empty()) target_ = profile_from(device_);
    if (launch_) conditions_.launch = *launch_;
    if (cache_) conditions_.cache = *cache_;
    if (!calls_.empty()) {
      if (!words_.empty() || backward_)
        throw error("--calls goes with neither an operator nor --backward");
      print_calls(format);
      return done;
    }
    const any_op forward = operator_from(words_);
    print(render_row(report_on(backward_ ? forward.backward() : forward), format));
    return done;
  }

 private:
  table report_on(const any_op& operation, const std::string& name = {}) const {
    table row = cost_report(operation, name);
    if (!target_) return row;
    add_bound(row, operation, target_->device);
    add_prediction(row, predict(operation, *target_, conditions_));
    return row;
  }

#ifdef OPCOST_WITH_FILES
  void print_calls(output_format format) const {
    call_list list;
    for (const aten::call& call : read_calls(calls_)) {
      const aten::mapped_call mapped = aten::operators().map(call);
      list.add(report_on(mapped.op, call.name), {.path = "", .op = mapped.op, .name = call.name},
               mapped.reason);
    }
    print(list.render(format));
  }
#else
  void print_calls(output_format /*format*/) const {
    throw system_failure("this opcost was built without simdjson, so it cannot read " + calls_);
  }
#endif

  std::vector<std::string> words_;
  std::string calls_;
  std::string device_;
  std::optional<launch_mode> launch_;
  std::optional<cache_state> cache_;
  bool backward_ = false;
  std::optional<profile> target_;
  predict_options conditions_;
};

const command_entry<cost_command> cost_entry;

}  // namespace
}  // namespace opcost::cli

// A user's backend for test_suite.py. It has only the members that the first release asked for.

#include <opcost/measure/backend_registry.hpp>
#include <opcost/reference/reference.hpp>

namespace {

/// Claims that every kernel takes a microsecond for each byte that it writes. It has no
/// convolution, and its softmax is wrong.
class abacus final : public opcost::backend {
 public:
  using tensors = std::vector<opcost::host_tensor>;

  explicit abacus(std::int64_t threads) : threads_(threads) {}

  std::string name() const override { return "abacus"; }
  opcost::device target() const override { return {.id = "wooden"}; }
  opcost::settings provenance() const override { return {{"hands", std::to_string(threads_)}}; }

  tensors evaluate(const opcost::any_op& op, const tensors& inputs) override {
    if (op.get_if<opcost::conv<>>() != nullptr) throw opcost::unsupported{"too few beads"};
    return op.get_if<opcost::softmax<>>() != nullptr ? inputs : reference_outputs(op, inputs);
  }

  opcost::kernel_timing time(const opcost::any_op& op,
                             const opcost::timing_options& options) override {
    if (op.get_if<opcost::copy<>>() != nullptr) throw opcost::unsupported{"beads are not copied"};
    const auto each = opcost::duration::from_us(op.cost().written.to_double());
    const auto run = [each](std::int64_t calls) { return each * static_cast<double>(calls); };
    return {opcost::time_batches(run, options), op.name()};
  }

 private:
  std::int64_t threads_;
};

struct abacus_settings {
  std::int64_t threads = 1;

  static void fields(auto&& visit, auto&... self) { visit("threads", self.threads...); }
  std::unique_ptr<opcost::backend> open() const { return std::make_unique<abacus>(threads); }
};

const opcost::registration<abacus_settings> abacus_entry{opcost::backends(), "abacus"};

}  // namespace

#include "fixture.hpp"

namespace opcost::testing {
namespace {

struct diary_hook final : window_hook {
  diary_hook(std::string& shared, std::string letter) : diary(shared), name(std::move(letter)) {}

  void start() override {
    if (refuses_start) throw std::runtime_error("cannot start");
    diary += "+" + name;
  }
  void stop() override {
    diary += "-" + name;
    if (refuses_stop) throw std::runtime_error("cannot stop");
  }
  void begin_step(std::uint64_t step) override { diary += std::to_string(step); }
  bool follows_scopes() const override { return follows; }
  void enter(const char* scope) noexcept override { diary.append("(").append(scope); }
  void leave() noexcept override { diary += ")"; }

  std::string& diary;
  std::string name;
  bool follows = false;
  bool refuses_start = false;
  bool refuses_stop = false;
};

/// The steps, out of the first twelve, in which a call is recorded.
std::vector<std::uint64_t> steps_recorded(const profiler_options& options) {
  profiler running{scripted(options)};
  for (int step = 0; step < 12; ++step, running.step()) run_op("mm", 1);
  const recording run = running.finish();
  std::vector<std::uint64_t> steps;
  for (const timed_call& call : run.timeline) steps.push_back(call.step);
  CHECK(run.steps == steps.size());
  return steps;
}

TEST_CASE("nothing is recorded outside a window") {
  using steps = std::vector<std::uint64_t>;
  CHECK(steps_recorded({.windows = {{.first = 7, .steps = 1}, {.first = 2, .steps = 2}}}) ==
        steps{2, 3, 7});
  CHECK(steps_recorded({.windows = {{.first = 10}}}) == steps{10, 11});
  CHECK(steps_recorded({.windows = {{.first = 1, .steps = 2}}, .repeat_every = 5}) ==
        steps{1, 2, 6, 7, 11});
  CHECK(steps_recorded({.windows = {{.steps = 3, .timed = false}, {.first = 3, .steps = 1}}}) ==
        steps{3});
}

TEST_CASE("a window that never opened is pointed out") {
  profiler running{{.windows = {{.first = 5}}}};
  CHECK(has_note(running.finish(), "is step() being called?"));
}

TEST_CASE("a window that opens inside a module knows the path") {
  const module_scope outer{"train"};
  profiler running{scripted({.windows = {{.first = 1}}})};
  running.step();
  run_op("mm", 1);
  CHECK(running.finish().records.at(0).path == "train");
}

TEST_CASE("a bad schedule and a second profiler are refused") {
  const auto start = [](const profiler_options& options) { const profiler running{options}; };
  OPCOST_CHECK_ERROR("at least one step", start({.windows = {{.steps = 0}}}));
  OPCOST_CHECK_ERROR("overlap", start({.windows = {{.first = 4}, {.first = 2, .steps = 3}}}));
  OPCOST_CHECK_ERROR("repeat_every",
                     start({.windows = {{.first = 2, .steps = 2}}, .repeat_every = 3}));
  OPCOST_CHECK_ERROR("null", start({.windows = {{.hooks = {nullptr}}}}));
  profiler first{scripted()};
  OPCOST_CHECK_ERROR("another one is running", start({}));
  run_op("mm", 1);
  CHECK(first.finish().records.size() == 1);
  CHECK_NOTHROW(start({}));
}

TEST_CASE("hooks start in order, stop in reverse, and stop when the profiler ends") {
  std::string diary;
  const auto a = std::make_shared<diary_hook>(diary, "a");
  const auto b = std::make_shared<diary_hook>(diary, "b");
  {
    profiler running{
        {.windows = {{.first = 1, .steps = 2, .hooks = {a, b}}, {.first = 4, .hooks = {b}}}}};
    for (int step = 0; step < 4; ++step) running.step();
  }
  CHECK(diary == "+a+b1122-b-a+b4-b");
  CHECK(b.use_count() == 1);
}

TEST_CASE("a hook that fails leaves nothing hooked and loses no call") {
  std::string diary;
  const auto a = std::make_shared<diary_hook>(diary, "a");
  const auto b = std::make_shared<diary_hook>(diary, "b");
  b->refuses_start = true;
  OPCOST_CHECK_ERROR("cannot start", profiler{{.windows = {{.hooks = {a, b}}}}});
  CHECK(diary == "+a-a");

  b->refuses_start = false;
  b->refuses_stop = true;
  profiler running{scripted({.windows = {{.hooks = {a, b}}}})};
  run_op("mm", 1);
  const recording run = running.finish();
  CHECK(diary == "+a-a+a+b00-b-a");
  CHECK(has_note(run, "cannot stop"));
  CHECK(run.records.size() == 1);
}

TEST_CASE("hooks see balanced scopes, even across the edges of a window") {
  std::string diary;
  const auto hook = std::make_shared<diary_hook>(diary, "");
  hook->follows = true;
  profiler running{{.windows = {{.first = 1, .steps = 1, .hooks = {hook}, .timed = false}}}};
  {
    const module_scope early{"early"};
    running.step();
  }
  {
    const module_scope late{"late", 2};
    run_op("mm", 1);
    running.step();
    run_op("unseen", 1);
  }
  CHECK(diary == "+1(late.2(mm)-)");
  CHECK(running.finish().records.empty());
}

TEST_CASE("after finish the recording stays as it is") {
  profiler running{scripted()};
  run_op("mm", 1);
  running.finish();
  run_op("mm", 1);
  running.step();
  CHECK(summarize(running.finish()).total.calls == 1);
  CHECK(running.snapshot().steps == 0);
}

}  // namespace
}  // namespace opcost::testing

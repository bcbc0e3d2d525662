#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdio>

namespace {

/// Names the cases that were asked for and are skipped. doctest's own count of skipped cases also
/// holds those that a filter left out.
struct skip_lister final : doctest::ConsoleReporter {
  using ConsoleReporter::ConsoleReporter;

  void report_query(const doctest::QueryData& query) override {
    for (unsigned i = 0; i < query.num_data; ++i) {
      const doctest::TestCaseData& test = *query.data[i];
      if (!test.m_skip) continue;
      std::printf("[skipped] %s: needs %s\n", test.m_name,
                  test.m_description != nullptr ? test.m_description : "what is not here");
    }
  }
};

REGISTER_REPORTER("skips", 1, skip_lister);

}  // namespace

int main(int argc, char** argv) {
  doctest::Context tests{argc, argv};
  if (!tests.shouldExit()) {
    doctest::Context listing{argc, argv};
    const char* const query[]{"--list-test-cases", "--no-skip", "--reporters=skips"};
    listing.applyCommandLine(3, query);
    listing.run();
  }
  return tests.run();
}

// Cases for test_tally.py to count, one of them wrong on purpose.

#include <doctest/doctest.h>

#include <fstream>
#include <support/shared_data.hpp>

TEST_CASE("sound") { CHECK(6 * 7 == 42); }

TEST_CASE("sound, with data" * opcost::testing::needs_shared("tallied.cpp")) {
  CHECK(std::ifstream{opcost::testing::shared_file("tallied.cpp")}.good());
}

TEST_CASE("wrong") { CHECK(6 * 9 == 42); }

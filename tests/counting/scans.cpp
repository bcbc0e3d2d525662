#include <doctest/doctest.h>

#include <algorithm>
#include <opcost/ops/scan.hpp>

#include "counting/tally.hpp"
#include "support/errors.hpp"
#include "support/random_ops.hpp"

using namespace opcost;
using testing::grid;

namespace {

/// One key head of one sequence, and the value heads that it serves, side by side in `v`.
struct scan_loop {
  int length, heads, key_dim, value_dim;
  bool delta;
  bool with_output = true;

  grid q{length, key_dim, 1}, k{length, key_dim, 2}, v{length, heads* value_dim, 3};
  grid g{length, heads, 4}, beta{length, heads, 5};
  grid state{key_dim, heads* value_dim, 6};
  grid out{length, heads* value_dim};
  testing::tally work{};

  double through_state(grid& rows, int token, int column) {
    double sum = 0;
    for (int i = 0; i < key_dim; ++i) work.multiply_add(sum, rows(token, i), state(i, column));
    return sum;
  }
  void decay(int column, double factor) {
    for (int i = 0; i < key_dim; ++i) state(i, column) = work.one(state(i, column) * factor);
  }
  void store(int token, int column, double value) {
    for (int i = 0; i < key_dim; ++i) work.multiply_add(state(i, column), k(token, i), value);
  }

  void recur() {
    for (int t = 0; t < length; ++t) {
      for (int head = 0; head < heads; ++head) {
        const double kept = work.one(std::exp(g(t, head)));
        for (int c = head * value_dim; c < (head + 1) * value_dim; ++c) {
          decay(c, kept);
          const double news = delta ? work.one(v(t, c) - through_state(k, t, c)) : v(t, c);
          store(t, c, work.one(beta(t, head) * news));
          if (with_output) out(t, c) = through_state(q, t, c);
        }
      }
    }
  }

  /// The lower triangle of `rows` K^T, with `diagonal` or without.
  grid scores(grid& rows, int first, int size, bool diagonal) {
    grid result{size, size};
    for (int t = 0; t < size; ++t) {
      for (int s = 0; s < t + int{diagonal}; ++s) {
        for (int i = 0; i < key_dim; ++i)
          work.multiply_add(result(t, s), rows(first + t, i), k(first + s, i));
      }
    }
    return result;
  }

  void run_chunk(int first, int size, int head, grid qk, grid kk) {
    grid sum{size, 1};
    grid from_start{size, 1};
    grid to_end{size, 1};
    for (int t = 0; t < size; ++t) {
      sum(t, 0) = work.one((t > 0 ? sum(t - 1, 0) : 0) + g(first + t, head));
      from_start(t, 0) = work.one(std::exp(sum(t, 0)));
      for (int s = 0; s < t; ++s) {
        const double between = work.one(std::exp(work.one(sum(t, 0) - sum(s, 0))));
        qk(t, s) = work.one(qk(t, s) * between);
        if (delta) kk(t, s) = work.one(kk(t, s) * between);
      }
    }
    for (int t = 0; t < size; ++t)
      to_end(t, 0) = work.one(std::exp(work.one(sum(size - 1, 0) - sum(t, 0))));
    for (int c = head * value_dim; c < (head + 1) * value_dim; ++c) {
      grid u{size, 1};
      for (int t = 0; t < size; ++t) {
        double news = v(first + t, c);
        if (delta) {
          double known = work.one(from_start(t, 0) * through_state(k, first + t, c));
          for (int s = 0; s < t; ++s) work.multiply_add(known, kk(t, s), u(s, 0));
          news = work.one(news - known);
        }
        u(t, 0) = work.one(beta(first + t, head) * news);
        if (!with_output) continue;
        out(first + t, c) = work.one(from_start(t, 0) * through_state(q, first + t, c));
        for (int s = 0; s <= t; ++s) work.multiply_add(out(first + t, c), qk(t, s), u(s, 0));
      }
      decay(c, from_start(size - 1, 0));
      for (int t = 0; t < size; ++t) store(first + t, c, work.one(to_end(t, 0) * u(t, 0)));
    }
  }

  scan_loop& run(maybe<dim> chunk) {
    if (!chunk) recur();
    for (int first = 0; chunk && first < length; first += static_cast<int>(*chunk)) {
      const int size = std::min(static_cast<int>(*chunk), length - first);
      const grid qk = with_output ? scores(q, first, size, true) : grid{size, size};
      const grid kk = delta ? scores(k, first, size, false) : grid{size, size};
      for (int head = 0; head < heads; ++head) run_chunk(first, size, head, qk, kk);
    }
    return *this;
  }
};

scan_loop any_scan(testing::random_ops& draw, bool delta) {
  return {draw.between(0, 11), draw.between(1, 3), draw.between(1, 5), draw.between(1, 4), delta};
}

maybe<dim> any_chunk(testing::random_ops& draw) {
  return draw.between(0, 3) > 0 ? maybe<dim>{draw.between(1, 13)} : maybe<dim>{};
}

flops flops_for_states(scan_loop loop, maybe<dim> chunk) {
  loop.with_output = false;
  return loop.run(chunk).work.matrix;
}

}  // namespace

TEST_CASE("the chunked loop computes what the recurrent one does") {
  testing::random_ops draw{1};
  for (int i = 0; i < 40; ++i) {
    scan_loop chunked = any_scan(draw, draw.coin());
    scan_loop recurrent = chunked;
    CHECK(nearly_equal(chunked.run(draw.between(1, 13)).out, recurrent.run({}).out));
    CHECK(nearly_equal(chunked.state, recurrent.state));
  }
}

TEST_CASE("the gated delta rule counts what its loops do") {
  testing::random_ops draw{2};
  for (int i = 0; i < 100; ++i) {
    scan_loop loop = any_scan(draw, true);
    const gated_delta_rule<float> op{
        2,           loop.length, 3, 3 * loop.heads, loop.key_dim, loop.value_dim, any_chunk(draw),
        draw.coin(), draw.coin()};
    const flops again = flops_for_states(loop, op.chunk);
    loop.run(op.chunk);
    const cost counted = cost_of(op);
    CHECK(counted.flops == 6 * loop.work.matrix);
    CHECK(counted.vector_flops == 6 * loop.work.vector);
    const bytes inputs = loop.q.in_f32() + loop.k.in_f32() + loop.v.in_f32() + loop.g.in_f32() +
                         loop.beta.in_f32() + int{op.initial_state} * loop.state.in_f32();
    const bytes results = loop.out.in_f32() + int{op.final_state} * loop.state.in_f32();
    CHECK(counted.read == 6 * inputs);
    CHECK(counted.written == 6 * results);

    const cost gradients = cost_of(backward(op));
    CHECK(gradients.flops == 6 * (2 * loop.work.matrix + again));
    CHECK(gradients.read == 6 * (inputs + results));
    CHECK(gradients.written == 6 * inputs);
  }
}

TEST_CASE("the selective scan counts what its loops do") {
  testing::random_ops draw{3};
  for (int i = 0; i < 100; ++i) {
    scan_loop loop = any_scan(draw, false);
    const selective_scan<float> op{2, loop.length,    3 * loop.heads, loop.value_dim, loop.key_dim,
                                   3, any_chunk(draw)};
    const flops again = flops_for_states(loop, op.chunk);
    grid a{1, loop.heads, 7};
    grid d{1, loop.heads, 8};
    for (int t = 0; t < loop.length; ++t) {
      for (int head = 0; head < loop.heads; ++head)
        loop.g(t, head) = loop.work.one(loop.beta(t, head) * a(0, head));
    }
    loop.run(op.chunk);
    for (int t = 0; t < loop.length; ++t) {
      for (int c = 0; c < loop.heads * loop.value_dim; ++c) {
        const double skipped = loop.work.one(d(0, c / loop.value_dim) * loop.v(t, c));
        loop.out(t, c) = loop.work.one(loop.out(t, c) + skipped);
      }
    }
    const cost counted = cost_of(op);
    CHECK(counted.flops == 6 * loop.work.matrix);
    CHECK(counted.vector_flops == 6 * loop.work.vector);
    CHECK(counted.read ==
          6 * (loop.q.in_f32() + loop.k.in_f32() + loop.v.in_f32() + loop.beta.in_f32()) +
              3 * (a.in_f32() + d.in_f32()));
    CHECK(counted.written == 6 * loop.out.in_f32());
    CHECK(cost_of(backward(op)).flops == 6 * (2 * loop.work.matrix + again));
  }
}

TEST_CASE("decoding keeps its state in f32 unless told otherwise") {
  constexpr gated_delta_rule<bf16> step{.batch = 1,
                                        .q_len = 1,
                                        .k_heads = 2,
                                        .head_dim = 128,
                                        .initial_state = true,
                                        .final_state = true};
  static_assert(cost_of(step).written == bytes{2 * 128 * 2 + 2 * 128 * 128 * 4});
  static_assert(label_of(step) == "gated_delta_rule_1x1x2x128x128");
  static_assert(family_of(backward(step)) == family::scan);
  auto narrow = step;
  narrow.state_type = dtype::bf16;
  CHECK(cost_of(narrow).written == bytes{2 * 128 * 2 + 2 * 128 * 128 * 2});
}

TEST_CASE("a scan with bad sizes is refused with the rule") {
  OPCOST_CHECK_ERROR("must divide v_heads", cost_of(gated_delta_rule<f16>{1, 8, 2, 3, 4}));
  OPCOST_CHECK_ERROR("chunk must be", cost_of(gated_delta_rule<f16>{1, 8, 2, 2, 4, 4, 0}));
  OPCOST_CHECK_ERROR("must not be negative", cost_of(selective_scan<f16>{1, -8, 4, 4, 4}));
  OPCOST_CHECK_ERROR("groups must divide heads", cost_of(selective_scan<f16>{1, 8, 4, 4, 4, 3}));
}

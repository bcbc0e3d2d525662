#pragma once

#include <opcost/models/block_writer.hpp>
#include <string>
#include <vector>

// Single modules, and the blocks that hold other blocks.

namespace opcost::blocks {

struct norm {
  std::string name = "norm";
  norm_kind kind = norm_kind::rms;

  tensor write(writer& out, tensor x) const { return out.normalize("", x, kind); }
  bool operator==(const norm&) const = default;
};

/// A linear layer, and perhaps an activation.
struct dense {
  std::string name = "dense";
  dim width;
  bool bias = false;
  maybe<pointwise> activation{};

  tensor write(writer& out, tensor x) const {
    x = out.project(x, {.path = "", .width = width, .bias = bias});
    return activation ? out.apply("", *activation, x) : x;
  }
  bool operator==(const dense&) const = default;
};

/// Multiplies by one learned number.
struct scale {
  std::string name = "scale";

  tensor write(writer& out, tensor x) const {
    out.hold_vector("", 1);
    return out.apply("", pointwise::mul, x);
  }
  bool operator==(const scale&) const = default;
};

/// `after_sum(x + after(body(before(x))))`.
struct residual {
  block body;
  norm_kind before = norm_kind::rms;
  norm_kind after = norm_kind::none;
  norm_kind after_sum = norm_kind::none;

  tensor write(writer& out, tensor x) const {
    const std::string& path = body.name();
    tensor y = out.run(body, out.normalize(path + "_norm", x, before));
    y = out.join(path + "_residual", x, out.normalize(path + "_post_norm", y, after));
    return out.normalize(path + "_post_norm", y, after_sum);
  }
  bool operator==(const residual&) const = default;
};

/// The sum of what each branch makes of the same input.
struct parallel {
  std::string name = "parallel";
  std::vector<list> branches;

  tensor write(writer& out, tensor x) const {
    maybe<tensor> sum;
    for (const list& branch : branches) {
      const tensor y = out.run(branch, x);
      sum = sum ? out.join("", *sum, y) : y;
    }
    return sum.value_or(x);
  }
  bool operator==(const parallel&) const = default;
};

/// The first block of a type, however deep it lies in `residual` and `parallel`; or null.
template <class Block>
const Block* find(const block& within) {
  if (const Block* found = within.get_if<Block>()) return found;
  if (const residual* wrapper = within.get_if<residual>()) return find<Block>(wrapper->body);
  const parallel* wrapper = within.get_if<parallel>();
  if (wrapper == nullptr) return nullptr;
  for (const list& branch : wrapper->branches) {
    for (const block& inner : branch) {
      if (const Block* found = find<Block>(inner)) return found;
    }
  }
  return nullptr;
}

}  // namespace opcost::blocks

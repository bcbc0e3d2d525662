#pragma once

#include <memory>
#include <opcost/ops/op.hpp>
#include <opcost/ops/product.hpp>
#include <opcost/ops/sequence.hpp>
#include <opcost/text/settings.hpp>  // Unused here, but released programs get its names this way.
#include <opcost/workload/setting.hpp>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace opcost {

namespace detail {

/// One address per type, which tells types apart without RTTI.
template <class T>
inline constexpr char type_mark = 0;

inline std::string cost_text(const cost& work) {
  std::string text;
  const auto add = [&](const char* key, count value) {
    if (value != 0) text.append(key).append(to_text(value).c_str());
  };
  add(" flops=", work.flops.value);
  add(" read=", work.read.value);
  add(" written=", work.written.value);
  add(" vector_flops=", work.vector_flops.value);
  add(" intermediate=", work.intermediate.value);
  return text.append(work.exact ? " exact=true" : " exact=false");
}

inline std::string outputs_text(const output_list& outputs) {
  message text{" outputs="};
  for (int i = 0; i < outputs.size(); ++i) {
    text << (i > 0 ? "," : "");
    if (outputs[i]) {
      text << *outputs[i];
    } else {
      text << "none";
    }
  }
  return text.c_str();
}

/// Hands out a restated total in proportion to the old one, with nothing lost to rounding.
template <class Amount>
struct shares {
  Amount before;
  Amount after;

  Amount take(Amount part) {
    const Amount given = part == before ? after : Amount{part.value * after.value / before.value};
    before = before - part;
    after = after - given;
    return given;
  }
};

}  // namespace detail

/// Any operator, ours or a user's, behind one type. It is checked and costed once, when it is
/// made; copies share the descriptor. Element types become dynamic: a `gemm<bf16>` goes in, and
/// `get_if<gemm<>>()` finds it.
class any_op {
 public:
  template <class Op>
    requires(!std::is_same_v<Op, any_op> && op<Op>)
  any_op(const Op& operation)
      : any_op(new holder<decltype(to_dynamic(operation))>{cost_of(operation),
                                                           to_dynamic(operation)}) {}

  OPCOST_NOINLINE any_op(const any_op&) = default;
  OPCOST_NOINLINE any_op& operator=(const any_op&) = default;
  any_op(any_op&&) = default;
  OPCOST_NOINLINE any_op& operator=(any_op&&) = default;
  OPCOST_NOINLINE ~any_op() = default;

  opcost::cost cost() const { return cost_; }
  const char* name() const { return held_->name.c_str(); }
  opcost::family family() const { return held_->family; }
  maybe<dtype> compute_type() const { return held_->compute_type; }
  opcost::label label() const { return held_->label(); }
  output_list outputs() const { return outputs_ ? *outputs_ : held_->outputs(); }
  maybe<product> as_product() const { return held_->as_product(); }
  bool is_composite() const { return !held_->steps.empty(); }
  maybe<bytes> result_bytes() const { return held_->result_bytes; }

  /// The descriptor's own count, whatever `with_cost` has restated.
  opcost::cost descriptor_cost() const { return held_->cost; }

  /// Its fields as text; empty if the type lists none.
  opcost::settings settings() const { return held_->settings(); }

  /// `gemm m=13 n=17 ...`, as on the command line, followed by whatever was restated. Different
  /// operators give different text, so it serves as a cache key. An optional field shows if set.
  std::string description() const {
    std::string text = name();
    for (const any_op& step : held_->steps)
      text.append(held_->fused ? " +(" : " (").append(step.description()).append(")");
    const opcost::settings fields = settings();
    for (const setting& field : fields)
      text.append(" ").append(field.key).append("=").append(field.value);
    const bool opaque = fields.empty() && held_->steps.empty();
    if (opaque) {
      text.append(" ").append(label().c_str());
      if (compute_type()) text.append(" dtype=").append(name_of(*compute_type()));
    }
    if (opaque || held_->fused || cost_ != held_->cost) text += detail::cost_text(cost_);
    if (opaque || outputs_) text += detail::outputs_text(outputs());
    return text;
  }

  /// By `description`. A template, so that it gives way to an `==` of the user's own.
  template <op Op>
  bool operator==(const Op& other) const {
    return description() == any_op{other}.description();
  }

  template <class Op>
  const Op* get_if() const {
    if (held_->mark != &detail::type_mark<Op>) return nullptr;
    return static_cast<const Op*>(held_->address);
  }

  template <class Visit>
  void for_each_step(Visit& visit) const {
    if (held_->fused) {
      visit(*this);
    } else {
      for_each_held(visit);
    }
  }

  template <class Visit>
  void for_each_part(Visit& visit) const {
    opcost::for_each_step(*this, [&](const any_op& step) { step.for_each_held(visit); });
  }

  /// The separate kernels of a `sequence`; otherwise the operator alone.
  std::vector<any_op> steps() const {
    std::vector<any_op> all;
    opcost::for_each_step(*this, [&](const any_op& step) { all.push_back(step); });
    return all;
  }

  /// The same descriptor with another count, for what it cannot express: a stride-0 operand, a
  /// side output, an estimate. A composite's steps share the change in proportion.
  any_op with_cost(const opcost::cost& restated) const {
    any_op result = *this;
    result.cost_ = restated;
    result.steps_ = nullptr;
    if (!held_->steps.empty() && restated != held_->cost)
      result.steps_ = std::make_shared<const std::vector<any_op>>(result.restated_steps());
    return result;
  }

  /// The same descriptor with the outputs that its caller sees: another layout, a side output.
  any_op with_outputs(const output_list& restated) const {
    any_op result = *this;
    result.outputs_ =
        restated == held_->outputs() ? nullptr : std::make_shared<const output_list>(restated);
    return result;
  }

  /// Throws `error` for an operator that has no backward pass.
  any_op backward() const { return held_->backward(); }

  /// The forward operator of a backward descriptor; nothing for the rest.
  std::optional<any_op> forward() const { return held_->forward(); }

 private:
  /// All that does not depend on the operator's type is here, and so is compiled once.
  struct holder_base {
    const char* mark = nullptr;
    const void* address = nullptr;
    std::string name;
    opcost::cost cost;
    opcost::family family{};
    maybe<dtype> compute_type;
    maybe<bytes> result_bytes;
    std::vector<any_op> steps;  ///< A sequence's kernels, or the parts of a fused one.
    bool fused = false;

    OPCOST_NOINLINE holder_base(const char* called, const opcost::cost& counted)
        : name(called), cost(counted) {}
    OPCOST_NOINLINE virtual ~holder_base() = default;
    virtual opcost::label label() const = 0;
    virtual output_list outputs() const = 0;
    virtual maybe<product> as_product() const = 0;
    virtual opcost::settings settings() const = 0;
    virtual std::optional<any_op> forward() const = 0;
    OPCOST_COLD virtual any_op backward() const { throw error(name + " has no backward pass"); }
  };

  template <class Op>
  struct holder;

  OPCOST_NOINLINE explicit any_op(const holder_base* made) : cost_(made->cost), held_(made) {}

  template <class Visit>
  void for_each_held(Visit& visit) const {
    if (held_->steps.empty()) visit(*this);
    for (const any_op& step : steps_ ? *steps_ : held_->steps) visit(step);
  }

  std::vector<any_op> restated_steps() const {
    const auto counts = [this](const any_op& step) {
      return !is_contraction(family()) || is_contraction(step.family());
    };
    detail::shares<flops> counted{{}, cost_.flops};
    detail::shares<bytes> read{{}, cost_.read};
    detail::shares<bytes> written{{}, cost_.written};
    for (const any_op& step : held_->steps) {
      if (counts(step)) counted.before += step.cost_.flops;
      read.before += step.cost_.read;
      written.before += step.cost_.written;
    }
    std::vector<any_op> all;
    for (const any_op& step : held_->steps) {
      opcost::cost work = step.cost_;
      if (counts(step)) work.flops = counted.take(work.flops);
      work.read = read.take(work.read);
      work.written = written.take(work.written);
      work.exact = cost_.exact;
      all.push_back(step.with_cost(work));
    }
    return all;
  }

  opcost::cost cost_;
  std::shared_ptr<const holder_base> held_;
  std::shared_ptr<const output_list> outputs_;  ///< Null unless restated; so is `steps_`.
  std::shared_ptr<const std::vector<any_op>> steps_;
};

template <class Op>
struct any_op::holder final : holder_base {
  Op held;

  holder(const opcost::cost& counted, Op operation)
      : holder_base(name_of(operation), counted), held(std::move(operation)) {
    mark = &detail::type_mark<Op>;
    address = &held;
    family = family_of(held);
    compute_type = compute_type_of(held);
    const auto keep = [this](const auto& step) { steps.emplace_back(step); };
    if constexpr (requires { held.for_each_step(keep); }) {
      held.for_each_step(keep);
    } else if constexpr (requires { held.for_each_part(keep); }) {
      held.for_each_part(keep);
      fused = true;
    }
    if constexpr (requires { held.result_bytes(); }) result_bytes = held.result_bytes();
  }

  opcost::label label() const override { return label_of(held); }
  output_list outputs() const override { return outputs_of(held); }
  maybe<product> as_product() const override { return product_of(held); }

  opcost::settings settings() const override {
    if constexpr (has_fields<Op>) {
      return settings_of(held);
    } else {
      return {};
    }
  }

  std::optional<any_op> forward() const override {
    if constexpr (requires {
                    typename Op::dynamic_form;
                    held.forward.cost();
                  }) {
      return any_op{held.forward};
    } else {
      return {};
    }
  }

  any_op backward() const override {
    if constexpr (requires { opcost::backward(held); }) {
      return opcost::backward(held);
    } else {
      return holder_base::backward();
    }
  }
};

}  // namespace opcost

#pragma once

#include <memory>
#include <opcost/ops/op.hpp>
#include <opcost/ops/product.hpp>
#include <opcost/ops/sequence.hpp>
#include <opcost/workload/settings.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace opcost {

namespace detail {

/// One address per type, which tells types apart without RTTI.
template <class T>
inline constexpr char type_mark = 0;

}  // namespace detail

/// Any operator, ours or a user's, behind one type. It is checked and costed once, when it is
/// made; copies share the descriptor. Element types become dynamic: a `gemm<bf16>` goes in, and
/// `get_if<gemm<>>()` finds it.
class any_op {
 public:
  template <class Op>
    requires(!std::is_same_v<Op, any_op> && op<Op>)
  any_op(const Op& operation)
      : cost_(cost_of(operation)),
        held_(new holder<decltype(to_dynamic(operation))>(to_dynamic(operation))) {}

  opcost::cost cost() const { return cost_; }
  const char* name() const { return held_->name.c_str(); }
  opcost::family family() const { return held_->family; }
  maybe<dtype> compute_type() const { return held_->compute_type; }
  opcost::label label() const { return held_->label(); }
  output_list outputs() const { return held_->outputs(); }
  maybe<product> as_product() const { return held_->as_product(); }

  /// Its fields as text; empty if the type lists none.
  opcost::settings settings() const { return held_->settings(); }

  /// `gemm m=13 n=17 ...`, as on the command line. Equal operators give equal text, so it serves
  /// as a cache key.
  std::string description() const {
    std::string text = name();
    for (const any_op& step : held_->steps)
      text.append(" (").append(step.description()).append(")");
    if (!held_->steps.empty()) return text;
    const opcost::settings fields = settings();
    for (const setting& field : fields)
      text.append(" ").append(field.key).append("=").append(field.value);
    if (!fields.empty()) return text;
    return text + " " + label().c_str() + " flops=" + to_text(cost_.flops.value).c_str() +
           " bytes=" + to_text(cost_.traffic().value).c_str();
  }

  template <class Op>
  const Op* get_if() const {
    if (held_->mark != &detail::type_mark<Op>) return nullptr;
    return static_cast<const Op*>(held_->address());
  }

  template <class Visit>
  void for_each_step(Visit& visit) const {
    if (held_->steps.empty()) visit(*this);
    for (const any_op& step : held_->steps) visit(step);
  }

  /// The separate kernels of a `sequence`; otherwise the operator alone.
  std::vector<any_op> steps() const {
    return held_->steps.empty() ? std::vector<any_op>{*this} : held_->steps;
  }

  /// The same descriptor with another count, for what it cannot express: a stride-0 operand, a
  /// side output, an estimate.
  any_op with_cost(const opcost::cost& restated) const {
    any_op result = *this;
    result.cost_ = restated;
    return result;
  }

  /// Throws `error` for an operator that has no backward pass.
  any_op backward() const { return held_->backward(); }

 private:
  struct holder_base {
    const char* mark = nullptr;
    std::string name;
    opcost::family family{};
    maybe<dtype> compute_type;
    std::vector<any_op> steps;

    virtual ~holder_base() = default;
    virtual const void* address() const = 0;
    virtual opcost::label label() const = 0;
    virtual output_list outputs() const = 0;
    virtual maybe<product> as_product() const = 0;
    virtual opcost::settings settings() const = 0;
    virtual any_op backward() const = 0;
  };

  template <class Op>
  struct holder;

  opcost::cost cost_;
  std::shared_ptr<const holder_base> held_;
};

template <class Op>
struct any_op::holder final : holder_base {
  Op held;

  explicit holder(Op operation) : held(std::move(operation)) {
    mark = &detail::type_mark<Op>;
    name = name_of(held);
    family = family_of(held);
    compute_type = compute_type_of(held);
    const auto keep = [this](const auto& step) { steps.emplace_back(step); };
    if constexpr (requires { held.for_each_step(keep); }) held.for_each_step(keep);
  }

  const void* address() const override { return &held; }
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

  any_op backward() const override {
    if constexpr (requires { opcost::backward(held); }) {
      return opcost::backward(held);
    } else {
      throw error(name + " has no backward pass");
    }
  }
};

}  // namespace opcost

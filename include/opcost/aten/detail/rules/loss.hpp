#pragma once

#include <opcost/aten/detail/rules/indexing.hpp>
#include <opcost/aten/detail/rules/views.hpp>
#include <opcost/aten/operator_map.hpp>
#include <vector>

namespace opcost::aten::detail {

/// `reduction` is 0 for none, 1 for the mean and 2 for the sum.
inline shape loss_dims(call_reader& in, int reduction, const shape& each) {
  return in.integer_or(reduction, "reduction", 1) == 0 ? each : shape{};
}

/// (input, target, ...): `flops` an element, and one more if they are summed.
inline any_op map_pointwise_loss(call_reader& in, int tensors, int flops) {
  const tensor_spec x = in.tensor(0);
  const maybe<shape> each = broadcast(x.dims, in.dims(1));
  if (!each) throw error("the input and the target must broadcast together");
  const shape result = loss_dims(in, tensors, *each);

  return counted(in.name(), family::reduction, (flops + int{result != *each}) * each->elements(),
                 in.bytes_of_first(tensors), {{result, x.type}});
}

/// (gradient, input, target, ...).
inline any_op map_pointwise_loss_backward(call_reader& in) {
  const tensor_spec x = in.tensor(1);
  return counted(in.name(), family::elementwise, 3 * x.dims.elements(), in.bytes_of({0, 1, 2}),
                 {x});
}

/// The targets, and the class weights that they pick, which follow them.
inline bytes target_bytes(call_reader& in, int target) {
  const count picks = in.dims(target).elements();
  return in.bytes_of({target}) +
         (in.has_tensor(target + 1) ? picked_bytes(in.tensor(target + 1), picks) : bytes{});
}

/// (log-probabilities, target, weight, reduction, ...). It reads one element per target.
inline any_op map_nll_loss(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  const shape targets = in.dims(1);
  std::vector<tensor_spec> results{{loss_dims(in, 3, targets), x.type}};
  if (in.name().ends_with("_forward")) results.push_back({{}, x.type});  // The total weight.
  return counted("nll_loss", family::reduction, 2 * targets.elements(),
                 picked_bytes(x, targets.elements()) + target_bytes(in, 1), results);
}

/// (gradient, log-probabilities, target, weight, reduction, ignore_index, total_weight).
inline any_op map_nll_loss_backward(call_reader& in) {
  return counted("nll_loss_backward", family::elementwise, 2 * in.dims(2).elements(),
                 in.bytes_of({0, 6}) + target_bytes(in, 2), {in.tensor(1)});
}

/// (logits, target, weight, reduction, ...), as one fused log-softmax and loss.
inline any_op map_cross_entropy(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  const shape targets = in.dims(1);
  const bool soft = targets == x.dims;
  const shape each = soft ? without_axis(targets, targets.rank() > 1 ? 1 : 0) : targets;
  return counted("cross_entropy", family::softmax, 5 * x.dims.elements() + 2 * targets.elements(),
                 x.distinct_bytes() + target_bytes(in, 1), {{loss_dims(in, 3, each), x.type}});
}

inline void add_losses(operator_map& map) {
  // `tensors` is also the position of `reduction`.
  const auto pointwise_loss = [](int tensors, int flops) {
    return [tensors, flops](call_reader& in) { return map_pointwise_loss(in, tensors, flops); };
  };
  map.add("mse_loss", pointwise_loss(2, 2)).add("l1_loss", pointwise_loss(2, 2), role::wrapper);
  add_each(map, "smooth_l1_loss huber_loss", pointwise_loss(2, 5));
  map.add("binary_cross_entropy", pointwise_loss(3, 7));
  // It runs as a chain of elementwise kernels, each an operator of its own.
  map.add("binary_cross_entropy_with_logits", pointwise_loss(4, 8), role::wrapper);
  add_each(map, "mse_loss_backward smooth_l1_loss_backward huber_loss_backward",
           map_pointwise_loss_backward);
  add_each(map, "nll_loss nll_loss_nd nll_loss2d", map_nll_loss, role::wrapper);
  add_each(map, "nll_loss_forward nll_loss2d_forward", map_nll_loss);
  add_each(map, "nll_loss_backward nll_loss2d_backward", map_nll_loss_backward);
  map.add("cross_entropy_loss", map_cross_entropy, role::wrapper);
}

}  // namespace opcost::aten::detail

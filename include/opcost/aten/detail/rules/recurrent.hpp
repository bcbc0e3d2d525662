#pragma once

#include <opcost/aten/operator_map.hpp>
#include <vector>

// Fused RNN, GRU and LSTM kernels. Each token meets each weight matrix once, and so does each of
// the two gradients.

namespace opcost::aten::detail {

struct recurrent_layers {
  tensor_spec input;
  count tokens;
  count matrix_elements;
  bytes parameters;

  recurrent_layers(call_reader& in, const std::vector<tensor_spec>& weights) : input(in.factor(0)) {
    if (input.dims.rank() < 2) throw error("the input needs tokens and features");
    in.assume("the gates' arithmetic and what is saved for the backward pass are left out");
    tokens = input.dims.slice(0, input.dims.rank() - 1).elements();
    for (const tensor_spec& weight : weights) {
      if (weight.dims.rank() == 2) matrix_elements += weight.dims.elements();
      parameters += tensor_bytes(input.type, weight.dims);  // A list's type is not recorded.
    }
  }

  /// `states` are the first ones, which are as large as the last.
  any_op forward(bytes states, count output_features) const {
    return described("rnn", 1, input.distinct_bytes() + parameters + states,
                     matrix_bytes(input.type, 1, tokens * output_features) + states);
  }

  /// `outputs` are the forward pass's, and their gradients.
  any_op backward(bytes states, bytes outputs, bool of_weights) const {
    return described("rnn_backward", of_weights ? 2 : 1,
                     input.distinct_bytes() + parameters + states + outputs,
                     input.distinct_bytes() + states + (of_weights ? parameters : bytes{}));
  }

 private:
  any_op described(const char* name, int passes, bytes read, bytes written) const {
    const cost work{{2 * passes * tokens * matrix_elements}, read, written};
    return counted_op{name, family::matmul, work, {}, input.type};
  }
};

/// cuDNN's and MIOpen's (input, weights, ...), with the first states at `states`.
inline any_op map_rnn(call_reader& in, int states, int bidirectional) {
  const recurrent_layers layers{in, in.tensor_list(1)};
  const int directions = in.flag_or(bidirectional, "bidirectional", false) ? 2 : 1;
  return layers.forward(in.bytes_of({states, states + 1}), in.dims(states)[-1] * directions);
}

/// (input, weights, stride, buffer, two states, output, three gradients, ..., output_mask).
inline any_op map_rnn_backward(call_reader& in) {
  const recurrent_layers layers{in, in.tensor_list(1)};
  return layers.backward(in.bytes_of({4, 5}), in.bytes_of({6, 7, 8, 9}),
                         in.flag_in_or(in.size() - 1, "output_mask", 3, true));
}

/// oneDNN runs one layer in one direction: (input, two matrices, two biases, two states, ...).
/// Without biases, the matrices' shapes stand in their places.
inline recurrent_layers onednn_layer(call_reader& in) {
  std::vector<tensor_spec> weights{in.tensor(1), in.tensor(2)};
  for (const int bias : {3, 4}) {
    if (in.dims(bias).rank() == 1) weights.push_back(in.tensor(bias));
  }
  return {in, weights};
}

inline void add_recurrent(operator_map& map) {
  map.add("_cudnn_rnn", [](call_reader& in) { return map_rnn(in, 4, 13); });
  map.add("miopen_rnn", [](call_reader& in) { return map_rnn(in, 3, 11); });
  add_each(map, "_cudnn_rnn_backward miopen_rnn_backward", map_rnn_backward);
  map.add("mkldnn_rnn_layer", [](call_reader& in) {
    return onednn_layer(in).forward(in.bytes_of({5, 6}), in.dims(5)[-1]);
  });
  map.add("mkldnn_rnn_layer_backward", [](call_reader& in) {
    return onednn_layer(in).backward(in.bytes_of({5, 6}), in.bytes_of({7, 10, 11, 12}), true);
  });
}

}  // namespace opcost::aten::detail

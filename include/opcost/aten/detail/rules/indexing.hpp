#pragma once

#include <opcost/aten/operator_map.hpp>
#include <opcost/ops/embedding.hpp>
#include <vector>

// Which elements an index picks is data. Each is taken to pick another, as long as there are any.

namespace opcost::aten::detail {

/// The bytes of `picks` elements of a tensor, none of them twice.
inline bytes picked_bytes(const tensor_spec& source, count picks) {
  return picks < source.distinct_elements() ? matrix_bytes(source.type, 1, picks)
                                            : source.distinct_bytes();
}

/// (weight, indices, ...).
inline any_op map_embedding(call_reader& in) {
  const tensor_spec table = in.tensor(0);
  const tensor_spec indices = in.tensor(1);
  if (table.dims.rank() != 2) throw error("the weight must have 2 dimensions");
  const embedding<> described{.rows = table.dims[0],
                              .width = table.dims[1],
                              .indices = indices.dims,
                              .type = table.type,
                              .index_type = indices.type};
  const count picks = indices.dims.elements() * table.dims[1];
  return reading(described, indices.distinct_bytes() + picked_bytes(table, picks));
}

/// (gradient, indices, num_weights, ...).
inline any_op map_embedding_backward(call_reader& in) {
  const tensor_spec gradient = in.tensor(0);
  const tensor_spec indices = in.tensor(1);
  const embedding<> forward{.rows = in.integer(2, "num_weights"),
                            .width = gradient.dims[-1],
                            .indices = indices.dims,
                            .type = gradient.type,
                            .index_type = indices.type};
  return reading(backward(forward), in.bytes_of({0, 1}));
}

inline any_op gathered(call_reader& in, const shape& result, bytes indices) {
  const tensor_spec source = in.tensor(0);
  return counted(in.name(), family::embedding, 0, indices + picked_bytes(source, result.elements()),
                 {{result, source.type}});
}

/// (self, dim, index).
inline any_op map_index_select(call_reader& in) {
  shape result = in.dims(0);
  if (result.rank() > 0) {
    const dim axis = result.rank() == 1 ? dim{0} : in.integer_or(1, "dim", 0);
    result.set(axis, in.dims(2).elements().to_dim());
  }
  return gathered(in, result, in.bytes_of({2}));
}

/// What a list of index tensors picks from the leading dimensions. In the list, an operand without
/// a type and without dimensions is `None`, and keeps its dimension whole.
struct index_list {
  shape picked;
  bytes read;

  explicit index_list(call_reader& in) {
    const shape dims = in.dims(0);
    const std::vector<operand>& indices = in.at(1).tensors;
    if (indices.empty()) throw error("its indices were not recorded");
    shape joint;
    shape kept;
    maybe<int> position;  // Where the indexed dimensions go: in place if adjacent, else first.
    int axis = 0;
    for (const operand& index : indices) {
      if (!index.type && index.dims.rank() == 0) {
        kept.push_back(dims[axis++]);
        continue;
      }
      const dtype type = index.type.value_or(dtype::i64);
      if (!index.type) in.assume("the indices are taken as 64-bit integers");
      if (type == dtype::boolean || type == dtype::u8) throw error("what a mask selects is data");
      const maybe<shape> both = broadcast(joint, index.dims);
      if (!both || axis++ >= dims.rank()) throw error("the indices do not fit the tensor");
      joint = *both;
      position = position.value_or(kept.rank()) == kept.rank() ? kept.rank() : 0;
      read += tensor_spec{index.dims, type, index.strides}.distinct_bytes();
    }
    kept = concat(kept, dims.slice(axis, dims.rank()));
    const int at = position.value_or(0);
    picked = concat(concat(kept.slice(0, at), joint), kept.slice(at, kept.rank()));
  }
};

inline any_op map_index(call_reader& in) {
  const index_list indices{in};
  return gathered(in, indices.picked, indices.read);
}

/// Writes `picks` elements of `self`, adding to them if it `accumulates`. Out of place, the rest
/// of `self` is copied.
inline any_op scattered(call_reader& in, count picks, bytes inputs, bool accumulates) {
  const tensor_spec self = in.tensor(0);
  const bytes whole = tensor_bytes(self.type, self.dims);
  const bytes touched = picked_bytes({self.dims, self.type}, picks);
  const bytes kept = in.in_place() ? bytes{} : whole - touched;
  const any_op described =
      counted(in.name(), family::embedding, accumulates ? picks : 0, {}, {self});
  return moving(described, inputs + kept + (accumulates ? touched : bytes{}), touched + kept);
}

/// (self, dim, index, source or value, ...). Only as much of the source as the index covers counts.
inline any_op map_scatter(call_reader& in) {
  const count picks = in.dims(2).elements();
  const bytes source = in.has_tensor(3) ? picked_bytes(in.tensor(3), picks) : bytes{};
  // `scatter` with a fifth argument that is not `out` reduces.
  const bool accumulates = in.name().starts_with("scatter_add") ||
                           in.name().starts_with("scatter_reduce") ||
                           (in.size() > 4 && !in.has_tensor(4));
  return scattered(in, picks, in.bytes_of({2}) + source, accumulates);
}

/// (self, dim, index, source, ...).
inline any_op map_index_copy(call_reader& in) {
  return scattered(in, in.dims(3).elements(), in.bytes_of({2, 3}),
                   in.name().starts_with("index_add"));
}

/// (self, indices, values, accumulate).
inline any_op map_index_put(call_reader& in) {
  const bool accumulates = in.flag_or(3, "accumulate", false);
  if (in.at(1).tensors.empty()) {
    in.assume("its indices were not recorded");
    return scattered(in, in.dims(2).elements(), in.bytes_of({2}), accumulates);
  }
  const index_list indices{in};
  return scattered(in, indices.picked.elements(), indices.read + in.bytes_of({2}), accumulates);
}

/// (gradient, self, dim, index, sparse).
inline any_op map_gather_backward(call_reader& in) {
  return counted(in.name(), family::embedding, in.dims(0).elements(), in.bytes_of({0, 3}),
                 {in.tensor(1)});
}

inline void add_indexing(operator_map& map) {
  map.add("embedding", map_embedding).add("embedding_dense_backward", map_embedding_backward);
  map.add("embedding_backward", map_embedding_backward, role::wrapper);
  map.add("index_select", map_index_select);
  map.add("gather", [](call_reader& in) { return gathered(in, in.dims(2), in.bytes_of({2})); });
  map.add("gather_backward", map_gather_backward, role::wrapper);
  add_each(map, "index _unsafe_index", map_index);
  add_each(map, "scatter scatter_ scatter_add scatter_add_ scatter_reduce scatter_reduce_",
           map_scatter);
  add_each(map, "index_copy index_copy_ index_add index_add_", map_index_copy);
  add_each(map, "index_put index_put_ _index_put_impl_", map_index_put);
}

}  // namespace opcost::aten::detail

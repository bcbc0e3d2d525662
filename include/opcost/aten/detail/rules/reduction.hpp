#pragma once

#include <cstdint>
#include <opcost/aten/detail/rules/pointwise.hpp>
#include <opcost/aten/operator_map.hpp>
#include <opcost/ops/reduction.hpp>
#include <opcost/ops/topk.hpp>
#include <string>
#include <vector>

namespace opcost::aten::detail {

/// The axes at argument `axes`, where none, `None` and `[]` mean all, and the `keepdim` flag.
/// The output's size, and so its share of the traffic, is unknown where the axes are.
inline reduction<> reduction_of(call_reader& in, reducer function, int axes, int keep_dims) {
  const tensor_spec x = in.tensor(0);
  reduction<> described{.dims = x.dims, .function = function, .type = x.type};
  described.strides = layout_of(x);
  const shape given = in.sizes_or(axes, "dim", {});
  if (given.rank() > 0 && x.dims.rank() > 0) described.axes = given;
  described.keep_dims = in.has_value(keep_dims) && in.flag_or(keep_dims, "keepdim", false);
  opcost::detail::require_valid(described);
  return described;
}

/// Sums and products of integers are 64 bits wide.
inline dtype sum_type(dtype input) { return is_floating(input) ? input : dtype::i64; }

/// (self, dtype) or (self, dim, keepdim, dtype), then perhaps `out`.
inline any_op map_sum(call_reader& in, reducer function) {
  const int given = in.size() - int{in.size() > 1 && in.has_tensor(in.size() - 1)};
  const bool whole = given <= 2 && !in.at(1).text.starts_with('[');
  reduction<> described = reduction_of(in, function, whole ? call_reader::absent : 1, 2);
  const dtype out = in.out_type_or(1, in.type_or(whole ? 1 : 3, sum_type(described.type)));
  if (out != described.type) described.out_type = out;
  return reading(described, in.bytes_of({0}));
}

/// (self), (self, other), or (self, dim, keepdim), which returns the indices too. Only its name
/// tells (self, out) from (self, other).
inline any_op map_extreme(call_reader& in, reducer function) {
  if (in.has_tensor(1))
    return map_pointwise(in, {2, function == reducer::max ? pointwise::max : pointwise::min});
  const reduction<> described = reduction_of(in, function, 1, 2);
  any_op values = reading(described, in.bytes_of({0}));
  if (in.size() == 1) return values;
  const shape output = described.output();
  const bytes written = values.cost().written + tensor_bytes(dtype::i64, output);
  return moving(values, values.cost().read, written).with_outputs({output, output});
}

/// A reduction without a descriptor.
struct fold_schema {
  int flops = 1;  ///< Per input element.
  int axes = 1;
  int keep_dims = 2;
  int type_argument = call_reader::absent;
  maybe<dtype> result{};  ///< The input's type if absent.
  int outputs = 1;
};

inline any_op map_fold(call_reader& in, const fold_schema& at) {
  // `var(self, unbiased)` has a flag where the other overloads have their axes.
  const std::string& second = in.at(at.axes).text;
  const bool whole = second == "True" || second == "False";
  const reduction<> folded =
      reduction_of(in, reducer::sum, whole ? call_reader::absent : at.axes, at.keep_dims);
  const dtype type = in.type_or(at.type_argument, at.result.value_or(folded.type));
  const std::vector<tensor_spec> results(static_cast<std::size_t>(at.outputs),
                                         {folded.output(), type});
  return counted(in.name(), family::reduction, at.flops * folded.dims.elements(), in.bytes_of({0}),
                 results);
}

/// (self, dim, dtype).
inline any_op map_scan(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  const dtype type = in.in_place() ? x.type : in.out_type_or(3, in.type_or(2, sum_type(x.type)));
  return counted(in.name(), family::reduction, x.dims.elements(), x.distinct_bytes(),
                 {{x.dims, type}});
}

using opcost::detail::search_depth;

/// (self, dim, descending) or (self, stable, dim, descending).
inline any_op map_sort(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  const std::string& second = in.at(1).text;
  const bool has_stable = second.empty() ? in.size() > 3 : second == "True" || second == "False";
  const dim length =
      (x.dims.rank() > 0 ? x.dims : shape{1})[in.integer_or(has_stable ? 2 : 1, "dim", -1)];
  std::vector<tensor_spec> results{{x.dims, x.type}, {x.dims, dtype::i64}};
  if (in.name() == "argsort") results.erase(results.begin());
  return counted(in.name(), family::reduction, x.dims.elements() * search_depth(length),
                 x.distinct_bytes(), results);
}

/// (self, k, dim).
inline any_op map_topk(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  const topk<> described{.dims = x.dims.rank() > 0 ? x.dims : shape{1},
                         .k = in.integer(1, "k"),
                         .axis = in.integer_or(2, "dim", -1),
                         .type = x.type};
  const any_op result = reading(described, x.distinct_bytes());
  return x.dims.rank() > 0 ? result : result.with_outputs({x.dims, x.dims});
}

/// (values, boundaries, out_int32) for `bucketize`; `searchsorted` swaps the first two.
inline any_op map_search(call_reader& in) {
  const int values = in.name() == "bucketize" ? 0 : 1;
  const int sorter = values == 1 ? 5 : call_reader::absent;
  const shape dims = in.has_tensor(values) ? in.dims(values) : shape{};
  const dtype type = in.flag_or(2, "out_int32", false) ? dtype::i32 : dtype::i64;
  return counted(in.name(), family::other, dims.elements() * search_depth(in.dims(1 - values)[-1]),
                 in.bytes_of({0, 1, sorter}), {{dims, type}});
}

inline any_op map_foreach_norm(call_reader& in) {
  count elements;
  bytes read;
  std::vector<tensor_spec> results;
  for (const tensor_spec& member : in.tensor_list(0)) {
    elements += member.dims.elements();
    read += member.distinct_bytes();
    results.push_back({{}, member.type});
  }
  return counted(in.name(), family::reduction, 2 * elements, read, results).with_outputs({});
}

inline void add_fold(operator_map& map, std::string_view names, const fold_schema& at) {
  add_each(map, names, [at](call_reader& in) { return map_fold(in, at); });
}

inline void add_reductions(operator_map& map) {
  add_each(map, "sum nansum", [](call_reader& in) { return map_sum(in, reducer::sum); });
  map.add("mean", [](call_reader& in) { return map_sum(in, reducer::mean); });
  map.add("prod", [](call_reader& in) { return map_sum(in, reducer::prod); });
  for (const reducer function : {reducer::max, reducer::min}) {
    map.add(name_of(function), [function](call_reader& in) { return map_extreme(in, function); });
    const rule values_alone = [function](call_reader& in) {
      return reading(reduction_of(in, function, 1, 2), in.bytes_of({0}));
    };
    const std::string name = name_of(function);
    map.add("a" + name, values_alone).add(name + ".unary_out", values_alone);
  }
  add_fold(map, "all any", {.result = dtype::boolean});
  add_fold(map, "argmax argmin count_nonzero", {.result = dtype::i64});
  add_fold(map, "aminmax", {.flops = 2, .outputs = 2});
  add_fold(map, "logsumexp", {.flops = 4});
  add_fold(map, "var std", {.flops = 4, .keep_dims = 3});
  add_fold(map, "var_mean std_mean", {.flops = 4, .keep_dims = 3, .outputs = 2});
  add_fold(map, "linalg_vector_norm", {.flops = 2, .axes = 2, .keep_dims = 3, .type_argument = 4});
  map.add("norm", [](call_reader& in) {
    return map_fold(in,
                    {.flops = 2, .axes = in.size() > 3 ? 2 : call_reader::absent, .keep_dims = 3});
  });
  map.add("_foreach_norm", map_foreach_norm);
  add_each(map, "cumsum cumsum_ cumprod cumprod_", map_scan);
  map.add("sort", map_sort).add("topk", map_topk);
  map.add("argsort", map_sort, role::wrapper);
  add_each(map, "bucketize searchsorted", map_search);
}

}  // namespace opcost::aten::detail

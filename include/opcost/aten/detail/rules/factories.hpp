#pragma once

#include <cmath>
#include <opcost/aten/operator_map.hpp>
#include <opcost/ops/movement.hpp>
#include <string>

// Operators that only write. Random numbers count as fills: making them is integer work.

namespace opcost::aten::detail {

/// The type that PyTorch gives a Python number.
inline dtype type_of_number(std::string_view text) {
  if (text == "True" || text == "False") return dtype::boolean;
  const bool whole = !text.empty() && text.find_first_not_of("-0123456789") == std::string::npos;
  return whole ? dtype::i64 : dtype::f32;
}

/// An `out=` form passes the tensor last, and no type.
inline any_op fill_sized(call_reader& in, int size, int type, dtype fallback) {
  const bool has_out = in.size() > size + 1 && in.has_tensor(in.size() - 1);
  const dtype out = has_out ? in.tensor(in.size() - 1).type : in.type_or(type, fallback);
  return fill<>{in.sizes(size, "size"), out};
}

inline any_op fill_like(call_reader& in, int type) {
  const tensor_spec x = in.tensor(0);
  return fill<>{x.dims, in.out_type_or(1, in.type_or(type, x.type))};
}

/// A value or a probability may come as a second tensor.
inline any_op map_fill(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  return moving(fill<>{x.dims, x.type}, in.bytes_of({1}), x.distinct_bytes());
}

/// (end), (start, end) or (start, end, step), then dtype, layout, device and pin_memory, or `out`.
inline any_op map_arange(call_reader& in) {
  const bool has_out = in.has_tensor(in.size() - 1);
  const int numbers = in.size() - (has_out ? 1 : 4 * int{in.size() > 4});
  if (numbers < 1 || numbers > 3) throw error("arange takes 1, 2 or 3 numbers");
  dtype type = dtype::i64;
  const auto number = [&](int index) {
    const std::string_view text = in.text(index, "the range");
    if (type_of_number(text) == dtype::f32) type = dtype::f32;
    return parse_real(text);
  };
  const double span = numbers == 1 ? number(0) : number(1) - number(0);
  const double length = std::ceil(span / (numbers == 3 ? number(2) : 1.0));
  if (!(length >= 0 && length < 0x1p62)) throw error("the step must lead from start to end");
  return fill<>{static_cast<std::int64_t>(length),
                has_out ? in.tensor(in.size() - 1).type : in.type_or(numbers, type)};
}

inline void add_factories(operator_map& map) {
  add_each(map, "zero_ zero fill_ fill bernoulli_ uniform_ normal_ random_ exponential_", map_fill);
  add_each(map, "zeros ones", [](call_reader& in) { return fill_sized(in, 0, 1, dtype::f32); });
  // An overload with a generator has one more argument before the type.
  add_each(map, "rand randn",
           [](call_reader& in) { return fill_sized(in, 0, in.size() > 5 ? 2 : 1, dtype::f32); });
  map.add("full",
          [](call_reader& in) { return fill_sized(in, 0, 2, type_of_number(in.at(1).text)); });
  add_each(map, "new_zeros new_ones",
           [](call_reader& in) { return fill_sized(in, 1, 2, in.tensor(0).type); });
  map.add("new_full", [](call_reader& in) { return fill_sized(in, 1, 3, in.tensor(0).type); });
  add_each(map, "zeros_like ones_like rand_like randn_like",
           [](call_reader& in) { return fill_like(in, 1); });
  map.add("full_like", [](call_reader& in) { return fill_like(in, 2); });
  map.add("scalar_tensor", [](call_reader& in) {
    return any_op{fill<>{{}, in.type_or(1, dtype::f32)}};
  });
  map.add("arange", map_arange);
}

}  // namespace opcost::aten::detail

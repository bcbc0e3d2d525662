#pragma once

#include <cstdint>
#include <numeric>
#include <opcost/aten/operator_map.hpp>
#include <opcost/ops/pool.hpp>
#include <string>
#include <vector>

namespace opcost::aten::detail {

/// The input is argument `input`, and kernel, stride and padding follow it. For a maximum the
/// dilation and `ceil_mode` come next; for an average, `ceil_mode` alone.
inline pool<> pool_of(call_reader& in, int input, int rank, pooling function) {
  const tensor_spec x = in.tensor(input);
  const shape dims = x.dims.rank() == rank + 1 ? concat(1, x.dims) : x.dims;
  if (dims.rank() != rank + 2)
    throw error("the input must have channels and " + std::to_string(rank) + " spatial dimensions");
  const bool is_max = function == pooling::max;
  pool<> described{.batch = dims[0],
                   .channels = dims[1],
                   .input = dims.slice(2, dims.rank()),
                   .kernel = in.sizes(input + 1, "kernel_size"),
                   .padding = in.sizes_or(input + 3, "padding", 0),
                   .dilation = is_max ? in.sizes_or(input + 4, "dilation", 1) : shape{1},
                   .function = function,
                   .ceil_mode = in.flag_or(input + (is_max ? 5 : 4), "ceil_mode", false),
                   .type = x.type};
  const shape stride = in.sizes_or(input + 2, "stride", {});
  if (stride.rank() > 0) described.stride = stride;
  return described;
}

/// `dims` with its last sizes replaced.
inline shape resized(const shape& dims, const shape& spatial) {
  if (spatial.rank() >= dims.rank()) throw error("the input needs channels before its sizes");
  return concat(dims.slice(0, dims.rank() - spatial.rank()), spatial);
}

inline any_op map_pool(call_reader& in, int rank, pooling function) {
  pool<> described = pool_of(in, 0, rank, function);
  described.save_indices = in.name().ends_with("_with_indices");
  const any_op result = reading(described, in.bytes_of({0}));
  const shape output = resized(in.dims(0), described.output());
  return result.with_outputs(described.save_indices ? output_list{output, output}
                                                    : output_list{output});
}

/// (gradient, input, ...). The input gives only its shape; a maximum's indices are argument 7.
inline any_op map_pool_backward(call_reader& in, int rank, pooling function) {
  const bool is_max = function == pooling::max;
  const bytes read = in.bytes_of({0, is_max ? 7 : call_reader::absent});
  if (is_max && in.is_unrecorded(2))  // A maximum's count needs no more than the shapes.
    return counted(in.name(), family::pooling, in.dims(0).elements(), read, {in.tensor(1)});
  return reading(backward(pool_of(in, 1, rank, function)), read).with_outputs({in.dims(1)});
}

/// Window i spans floor(i * from / to) to ceil((i + 1) * from / to). Neighbours share an element
/// wherever a boundary is not whole, which all but gcd(from, to) of them are not.
inline count adaptive_taps(const shape& input, const shape& output) {
  count taps = 1;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const dim common = std::gcd(input[axis].value(), output[axis].value());
    taps *= input[axis] + output[axis] - common;
  }
  return taps;
}

/// (input, output_size).
inline any_op map_adaptive_pool(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  const shape output = resized(x.dims, in.sizes(1, "output_size"));
  std::vector<tensor_spec> results{{output, x.type}};
  if (in.name().find("max") != std::string_view::npos) results.push_back({output, dtype::i64});
  return counted(in.name(), family::pooling, adaptive_taps(x.dims, output), x.distinct_bytes(),
                 results);
}

/// (gradient, input), and a maximum's indices.
inline any_op map_adaptive_pool_backward(call_reader& in) {
  const bool is_max = in.name().find("max") != std::string_view::npos;
  const count taps = is_max ? in.dims(0).elements() : adaptive_taps(in.dims(1), in.dims(0));
  return counted(in.name(), family::pooling, taps,
                 in.bytes_of({0, is_max ? 2 : call_reader::absent}), {in.tensor(1)});
}

/// (input, output_size, ...). Without a size, the last argument lists a factor for each dimension.
inline shape upsampled_dims(call_reader& in) {
  const shape dims = in.dims(0);
  const std::string_view factors = in.at(in.size() - 1).text;
  if (in.has_value(1) || !factors.starts_with('['))
    return resized(dims, in.sizes(1, "output_size"));
  shape result = dims.slice(0, 2);
  for (const auto factor : opcost::detail::split(factors.substr(1, factors.size() - 2), ",")) {
    const double size = static_cast<double>(dims[result.rank()]) * parse_real(factor);
    if (size < 0 || size > 0x1p62) throw error("a scale factor is out of range");
    result.push_back(static_cast<std::int64_t>(size));
  }
  return result;
}

/// Forward, or backward as (gradient, output_size, input_size, ...), with `taps` inputs weighted
/// into each output. Nearest has none: it copies, and its gradient adds.
inline any_op map_upsample(call_reader& in, int taps) {
  const tensor_spec x = in.tensor(0);
  const bool is_backward = in.name().ends_with("_backward");
  const shape result = is_backward ? in.sizes(2, "input_size") : upsampled_dims(in);
  const int each = taps == 0 && is_backward ? 1 : 2 * taps;
  return counted(in.name(), family::pooling, each * (is_backward ? x.dims : result).elements(),
                 x.distinct_bytes(), {{result, x.type}});
}

inline void add_upsample(operator_map& map, std::string_view names, int taps) {
  for (const std::string_view name : opcost::detail::split(names, " ")) {
    const rule describe = [taps](call_reader& in) { return map_upsample(in, taps); };
    map.add(name, describe).add(std::string{name} + "_backward", describe);
  }
}

inline void add_pooling(operator_map& map) {
  for (const int rank : {1, 2, 3}) {
    const std::string pool = "_pool" + std::to_string(rank) + "d";
    // One dimension runs as two.
    const role own = rank == 1 ? role::wrapper : role::kernel;
    const rule maximum = [rank](call_reader& in) { return map_pool(in, rank, pooling::max); };
    map.add("max" + pool, maximum, role::wrapper).add("max" + pool + "_with_indices", maximum, own);
    map.add(
        "avg" + pool, [rank](call_reader& in) { return map_pool(in, rank, pooling::avg); }, own);
    map.add("adaptive_avg" + pool, map_adaptive_pool, role::wrapper);
    map.add("adaptive_max" + pool, map_adaptive_pool, own);
    if (rank == 1) continue;
    map.add("max" + pool + "_with_indices_backward",
            [rank](call_reader& in) { return map_pool_backward(in, rank, pooling::max); });
    map.add("avg" + pool + "_backward",
            [rank](call_reader& in) { return map_pool_backward(in, rank, pooling::avg); });
    map.add("_adaptive_avg" + pool, map_adaptive_pool);
    map.add("_adaptive_avg" + pool + "_backward", map_adaptive_pool_backward);
    map.add("adaptive_max" + pool + "_backward", map_adaptive_pool_backward);
  }
  add_upsample(map, "upsample_nearest1d upsample_nearest2d upsample_nearest3d", 0);
  add_upsample(map, "upsample_linear1d", 2);
  add_upsample(map, "upsample_bilinear2d", 4);
  add_upsample(map, "upsample_trilinear3d", 8);
  add_upsample(map, "upsample_bicubic2d", 16);
}

}  // namespace opcost::aten::detail

#pragma once

#include <opcost/aten/operator_map.hpp>
#include <opcost/ops/view.hpp>

namespace opcost::aten::detail {

/// No work, and a result whose shape the map does not follow.
inline any_op nothing(call_reader& /*in*/) { return any_op{view<>{}}.with_outputs({}); }

inline any_op view_of(const shape& dims) { return view<>{.dims = dims}; }

/// The sizes given to `view` or `reshape`, with a -1 worked out.
inline shape reshaped(const shape& dims, shape wanted) {
  count known = 1;
  maybe<int> open;
  for (int axis = 0; axis < wanted.rank(); ++axis) {
    if (wanted[axis] == -1 && !open) {
      open = axis;
    } else {
      known *= wanted[axis];
    }
  }
  if (open && known != 0) wanted.set(*open, (dims.elements() / known).to_dim());
  if (wanted.any_below(0) || wanted.elements() != dims.elements())
    throw error("the new shape must hold as many elements as the old");
  return wanted;
}

inline shape without_axis(const shape& dims, dim axis) {
  const int index = dims.index_of(axis);
  return concat(dims.slice(0, index), dims.slice(index + 1, dims.rank()));
}

inline shape with_axis(const shape& dims, dim axis, dim size) {
  const int index = concat(dims, size).index_of(axis);
  return concat(concat(dims.slice(0, index), size), dims.slice(index, dims.rank()));
}

inline shape swapped(shape dims, dim first, dim second) {
  if (dims.rank() < 2) return dims;
  const dim size = dims[first];
  dims.set(first, dims[second]);
  dims.set(second, size);
  return dims;
}

/// The shape left by (dim, start, end, step), which begin at argument `first`.
inline shape sliced(const call_reader& in, shape dims, int first) {
  const auto value_or = [&](int offset, dim fallback) {
    const int index = first + offset;
    const bool wanted = in.has_value(index) || in.is_unrecorded(index);
    return wanted ? in.integer(index, "the slice") : fallback;
  };
  const dim axis = value_or(0, 0);
  const dim size = dims[axis];
  const auto position = [&](dim at) {
    return opcost::detail::min(opcost::detail::max(at < 0 ? at + size : at, 0), size);
  };
  const dim length = position(value_or(2, size)) - position(value_or(1, 0));
  dims.set(axis, ceil_div(opcost::detail::max(length, 0), value_or(3, 1)));
  return dims;
}

inline shape expanded_dims(const call_reader& in) {
  const shape dims = in.dims(0);
  shape wanted = in.sizes(1, "size");
  for (int axis = -dims.rank(); axis < 0; ++axis) {
    if (wanted[axis] == -1) wanted.set(axis, dims[axis]);
  }
  return wanted;
}

inline shape permuted_dims(const call_reader& in) {
  shape result;
  for (const dim axis : in.sizes(1, "dims")) result.push_back(in.dims(0)[axis]);
  return result;
}

inline shape squeezed_dims(const call_reader& in) {
  const shape dims = in.dims(0);
  shape result;
  for (int axis = 0; axis < dims.rank(); ++axis) {
    bool chosen = in.size() == 1;
    for (const dim given : chosen ? shape{} : in.sizes(1, "dim"))
      chosen = chosen || dims.index_of(given) == axis;
    if (!chosen || dims[axis] != 1) result.push_back(dims[axis]);
  }
  return result;
}

inline shape narrowed_dims(const call_reader& in) {
  shape dims = in.dims(0);
  dims.set(in.integer(1, "dim"), in.integer(3, "length"));
  return dims;
}

/// A view is free whatever its arguments are; only its shape may stay unknown.
inline void add_view(operator_map& map, std::string_view names,
                     shape (*result)(const call_reader&)) {
  const auto describe = [result](call_reader& in) {
    try {
      return view_of(result(in));
    } catch (const error&) {
      return nothing(in);
    }
  };
  add_each(map, names, describe, role::free);
}

inline void add_views(operator_map& map) {
  using reader = const call_reader&;
  add_view(map,
           "alias detach detach_ lift_fresh conj _conj _neg_view resolve_conj resolve_neg "
           "empty_like",
           [](reader in) { return in.dims(0); });
  add_view(map, "view _unsafe_view _reshape_alias",
           [](reader in) { return reshaped(in.dims(0), in.sizes(1, "size")); });
  add_view(map, "as_strided as_strided_ resize_ new_empty new_empty_strided",
           [](reader in) { return in.sizes(1, "size"); });
  add_view(map, "empty empty_strided empty_permuted _efficientzerotensor",
           [](reader in) { return in.sizes(0, "size"); });
  add_view(map, "view_as expand_as resize_as_", [](reader in) { return in.dims(1); });
  add_view(map, "t t_ mT", [](reader in) { return swapped(in.dims(0), -2, -1); });
  add_view(map, "transpose transpose_ swapaxes swapdims", [](reader in) {
    return swapped(in.dims(0), in.integer(1, "dim0"), in.integer(2, "dim1"));
  });
  add_view(map, "select", [](reader in) { return without_axis(in.dims(0), in.integer(1, "dim")); });
  add_view(map, "unsqueeze unsqueeze_",
           [](reader in) { return with_axis(in.dims(0), in.integer(1, "dim"), 1); });
  add_view(map, "slice", [](reader in) { return sliced(in, in.dims(0), 1); });
  add_view(map, "narrow", narrowed_dims);
  add_view(map, "expand broadcast_to", expanded_dims);
  add_view(map, "permute", permuted_dims);
  add_view(map, "squeeze squeeze_", squeezed_dims);

  add_each(map,
           "split split_with_sizes unsafe_split unsafe_split_with_sizes tensor_split chunk "
           "unsafe_chunk unbind unflatten unfold diagonal movedim moveaxis numpy_T mH real imag "
           "view_as_real view_as_complex broadcast_tensors unflatten_dense_tensors meshgrid set_ "
           "empty_quantized _empty_affine_quantized indices _indices values _values _make_dual "
           "_unpack_dual _fw_primal _add_batch_dim _remove_batch_dim",
           nothing, role::free);
  // Bookkeeping. Reading one number back waits for the device, but gives it no work.
  add_each(
      map,
      "is_same_size record_stream result_type is_nonzero item _local_scalar_dense is_pinned "
      "is_floating_point is_complex is_contiguous is_leaf is_set_to is_signed size stride "
      "numel dim sym_size sym_stride sym_numel sym_storage_offset output_nr _version "
      "requires_grad_ retain_grad set_data can_cast promote_types cudnn_is_acceptable "
      "_nnpack_available _fused_sdp_choice _has_compatible_shallow_copy_type "
      "_has_same_storage_numel _debug_has_internal_overlap _assert_async _assert_scalar "
      "_assert_tensor_metadata _use_cudnn_ctc_loss _use_cudnn_rnn_flatten_weight _nnz sparse_dim "
      "dense_dim is_coalesced profiler::_record_function_enter "
      "profiler::_record_function_enter_new profiler::_record_function_exit",
      nothing, role::free);
}

}  // namespace opcost::aten::detail

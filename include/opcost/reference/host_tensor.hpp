#pragma once

#include <cstddef>
#include <cstdint>
#include <opcost/core/tensor_spec.hpp>
#include <opcost/reference/detail/encoding.hpp>
#include <opcost/workload/failure.hpp>
#include <string>
#include <vector>

namespace opcost {

/// Row-major elements in host memory that someone else owns.
struct tensor_view {
  tensor_spec spec;
  std::byte* data;

  std::int64_t size() const { return spec.dims.elements().to_dim(); }
  double get(std::int64_t index) const { return detail::decode(spec.type, data, index); }
  void set(std::int64_t index, double value) const {
    detail::encode(spec.type, data, index, value);
  }
};

/// Bytes of a dense tensor that a kernel can be given; all but the plain types are `unsupported`.
inline std::size_t storage_bytes(const tensor_spec& spec) {
  if (plain_size_of(spec.type) == 0) {
    throw unsupported(std::string{"no kernel holds data in "} + to_text(spec.type).c_str());
  }
  const count size = tensor_bytes(spec.type, spec.dims).value;
  if (size > PTRDIFF_MAX) throw unsupported("an operand is larger than any memory");
  return size.low();
}

/// A dense row-major tensor in its real element type, ready to copy to a device. Starts as zeros.
struct host_tensor {
  tensor_spec spec;
  std::vector<std::byte> data;

  explicit host_tensor(const tensor_spec& layout) : spec(layout), data(storage_bytes(layout)) {}

  std::int64_t size() const { return spec.dims.elements().to_dim(); }
  double get(std::int64_t index) const { return detail::decode(spec.type, data.data(), index); }
  void set(std::int64_t index, double value) {
    detail::encode(spec.type, data.data(), index, value);
  }
  tensor_view view() { return {spec, data.data()}; }
};

}  // namespace opcost

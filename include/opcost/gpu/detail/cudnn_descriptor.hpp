#pragma once

#include <cudnn.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <opcost/gpu/detail/owners.hpp>
#include <opcost/gpu/error.hpp>
#include <string>
#include <string_view>
#include <vector>

static_assert(CUDNN_MAJOR >= 9, "opcost needs cuDNN 9 or later; configure without cuDNN otherwise");

namespace opcost::gpu::detail {

/// The first line of what cuDNN says about its last failure. Reading it clears it.
inline std::string take_cudnn_account() {
  std::array<char, 256> text{};
  cudnnGetLastErrorString(text.data(), text.size() - 1);
  const std::string_view account{text.data()};
  return std::string{account.substr(0, account.find('\n'))};
}

inline std::string describe(cudnnStatus_t status) {
  const std::string account = take_cudnn_account();
  return cudnnGetErrorString(status) + (account.empty() ? "" : " (" + account + ")");
}

inline bool is_refusal(cudnnStatus_t status) {
  return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED;
}

inline void check_cudnn(cudnnStatus_t status, std::string_view what) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  forget_last_error();
  if (is_refusal(status) || status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) {
    throw unsupported{"cuDNN refuses it in " + std::string{what} + ": " + describe(status)};
  }
  throw cuda_error{std::string{what} + " failed: " + describe(status)};
}

/// The tag by which cuDNN knows each C++ type. A type without one does not compile.
// clang-format off
constexpr auto cudnn_tag(const bool* /*unused*/) { return CUDNN_TYPE_BOOLEAN; }
constexpr auto cudnn_tag(const char* /*unused*/) { return CUDNN_TYPE_CHAR; }
constexpr auto cudnn_tag(const std::int64_t* /*unused*/) { return CUDNN_TYPE_INT64; }
constexpr auto cudnn_tag(const float* /*unused*/) { return CUDNN_TYPE_FLOAT; }
constexpr auto cudnn_tag(const double* /*unused*/) { return CUDNN_TYPE_DOUBLE; }
constexpr auto cudnn_tag(void* const* /*unused*/) { return CUDNN_TYPE_VOID_PTR; }
constexpr auto cudnn_tag(const cudnnHandle_t* /*unused*/) { return CUDNN_TYPE_HANDLE; }
constexpr auto cudnn_tag(const cudnnDataType_t* /*unused*/) { return CUDNN_TYPE_DATA_TYPE; }
constexpr auto cudnn_tag(const cudnnConvolutionMode_t* /*unused*/) { return CUDNN_TYPE_CONVOLUTION_MODE; }
constexpr auto cudnn_tag(const cudnnPointwiseMode_t* /*unused*/) { return CUDNN_TYPE_POINTWISE_MODE; }
constexpr auto cudnn_tag(const cudnnReduceTensorOp_t* /*unused*/) { return CUDNN_TYPE_REDUCTION_OPERATOR_TYPE; }
constexpr auto cudnn_tag(const cudnnBackendNormMode_t* /*unused*/) { return CUDNN_TYPE_NORM_MODE; }
constexpr auto cudnn_tag(const cudnnBackendNormFwdPhase_t* /*unused*/) { return CUDNN_TYPE_NORM_FWD_PHASE; }
constexpr auto cudnn_tag(const cudnnBackendHeurMode_t* /*unused*/) { return CUDNN_TYPE_HEUR_MODE; }
constexpr auto cudnn_tag(const cudnnBackendNumericalNote_t* /*unused*/) { return CUDNN_TYPE_NUMERICAL_NOTE; }
// clang-format on

/// One descriptor of cuDNN's graph API: create, set attributes, finalize, read attributes.
class cudnn_descriptor {
 public:
  using attribute = cudnnBackendAttributeName_t;

  explicit cudnn_descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t created = nullptr;
    check_cudnn(cudnnBackendCreateDescriptor(type, &created), "cudnnBackendCreateDescriptor");
    handle_.reset(created);
  }

  cudnnBackendDescriptor_t get() const { return handle_.get(); }

  template <class T>
  cudnn_descriptor& set(attribute name, const T& value) {
    return set(name, cudnn_tag(&value), 1, &value);
  }

  template <class T>
  cudnn_descriptor& set(attribute name, const std::vector<T>& values) {
    return set(name, cudnn_tag(values.data()), values.size(), values.data());
  }

  /// Points an attribute at other descriptors, which must outlive this one.
  cudnn_descriptor& link(attribute name, const std::vector<cudnnBackendDescriptor_t>& others) {
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, others.size(), others.data());
  }

  cudnn_descriptor& link(attribute name, cudnnBackendDescriptor_t other) {
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &other);
  }

  cudnnStatus_t try_finalize() const {
    take_cudnn_account();  // That of an engine rejected earlier would be blamed on this call.
    return cudnnBackendFinalize(get());
  }

  cudnnBackendDescriptor_t finalize(std::string_view what) {
    check_cudnn(try_finalize(), "finalizing " + std::string{what});
    return get();
  }

  /// Reads up to `capacity` values and returns how many the attribute has.
  std::int64_t read(attribute name, cudnnBackendAttributeType_t tag, std::size_t capacity,
                    void* values) const {
    std::int64_t found = 0;
    check_cudnn(cudnnBackendGetAttribute(get(), name, tag, static_cast<std::int64_t>(capacity),
                                         &found, values),
                "cudnnBackendGetAttribute");
    return found;
  }

  std::int64_t integer(attribute name) const {
    std::int64_t value = 0;
    read(name, CUDNN_TYPE_INT64, 1, &value);
    return value;
  }

 private:
  cudnn_descriptor& set(attribute name, cudnnBackendAttributeType_t tag, std::size_t size,
                        const void* values) {
    check_cudnn(cudnnBackendSetAttribute(get(), name, tag, static_cast<std::int64_t>(size), values),
                "cudnnBackendSetAttribute");
    return *this;
  }

  owner<cudnnBackendDescriptor_t, cudnnBackendDestroyDescriptor> handle_;
};

}  // namespace opcost::gpu::detail

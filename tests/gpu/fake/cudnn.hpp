#pragma once

// The descriptors of the fake cuDNN, and the interpreter that runs a graph of them.

#include <cudnn.h>

#include "numbers.hpp"

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

struct cudnnTensorStruct {
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  std::vector<std::int64_t> dims;
  std::vector<std::int64_t> strides;
};

struct cudnnPoolingStruct {
  cudnnPoolingMode_t mode = CUDNN_POOLING_MAX;
  std::vector<std::int64_t> window, padding, stride;
};

struct cudnnReduceTensorStruct {
  cudnnReduceTensorOp_t how = CUDNN_REDUCE_TENSOR_ADD;
  cudnnDataType_t precision = CUDNN_DATA_FLOAT;
};

namespace fake {

using sizes = std::vector<std::int64_t>;

struct descriptor;

struct engine {
  const descriptor* graph = nullptr;
  std::int64_t index = 0;
  std::vector<cudnnBackendNumericalNote_t> notes{};
};

struct descriptor {
  cudnnBackendDescriptorType_t type = CUDNN_BACKEND_TENSOR_DESCRIPTOR;
  bool finalized = false;
  std::map<cudnnBackendAttributeName_t, std::vector<std::byte>> attributes{};
  engine choice{};  ///< Of an engine or an engine configuration.

  [[nodiscard]] bool has(cudnnBackendAttributeName_t name) const {
    return attributes.contains(name);
  }

  template <class T>
  [[nodiscard]] std::vector<T> all(cudnnBackendAttributeName_t name) const {
    const auto& bytes = attributes.at(name);
    std::vector<T> values;
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(T)) {
      values.push_back(read_as<T>(&bytes[at]));
    }
    return values;
  }

  template <class T>
  [[nodiscard]] T one(cudnnBackendAttributeName_t name) const {
    return read_as<T>(attributes.at(name).data());
  }

  [[nodiscard]] bool flag(cudnnBackendAttributeName_t name) const {
    return has(name) && one<bool>(name);
  }

  [[nodiscard]] const descriptor& linked(cudnnBackendAttributeName_t name) const {
    return *static_cast<const descriptor*>(one<void*>(name));
  }

  [[nodiscard]] sizes dims() const { return all<std::int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS); }
  [[nodiscard]] sizes strides() const { return all<std::int64_t>(CUDNN_ATTR_TENSOR_STRIDES); }
};

cudnnStatus_t bad_parameter(const std::string& rule);
cudnnStatus_t launch(cudnnHandle_t handle, work kernel);
cudnnStatus_t destroy(const char* name, const void* handle, const char* kind);

struct attribute_rule {
  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t tag;
  bool required = true;
};

const std::vector<attribute_rule>& rules_of(cudnnBackendDescriptorType_t type);

/// Whether the shapes of a descriptor that has all its required attributes agree.
bool is_consistent(const descriptor& d);

/// The three tensors of a convolution under their forward names, whichever one is computed.
struct convolution {
  const descriptor* x;
  const descriptor* w;
  const descriptor* y;
  const descriptor* window;
  const descriptor* result;

  static std::optional<convolution> of(const descriptor& operation);
  [[nodiscard]] bool shapes_agree() const;
};

/// The operations of a finalized graph, in their order.
std::vector<const descriptor*> operations_of(const descriptor& graph);

/// Every tensor that the graph's operations name, once each.
std::set<const descriptor*> tensors_of(const descriptor& graph);

/// The kernel of a whole graph. `data` maps each stored tensor's id to its pointer.
work graph_kernel(const descriptor& graph, const std::map<std::int64_t, void*>& data, bool tf32);

/// Whether the graph is a reduction with at most one step before it.
bool is_plain_reduction(const descriptor& graph);

/// The kernel of cudnnSoftmaxForward over the middle axis of {outer, length, inner}.
work softmax_kernel(cudnnDataType_t type, const sizes& dims, const void* x, void* y,
                    bool logarithm);

struct stored;

/// The kernel of cudnnReduceTensor and of cudnnConvolutionBackwardBias.
work reduction_kernel(cudnnReduceTensorOp_t how, const stored& x, const stored& y);

work pooling_kernel(const cudnnPoolingStruct& pooling, const stored& x, const stored& y);
work pooling_gradient_kernel(const cudnnPoolingStruct& pooling, const stored& x, const stored& y,
                             const stored& dy, const stored& dx);

}  // namespace fake

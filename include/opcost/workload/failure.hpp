#pragma once

#include <opcost/core/error.hpp>
#include <stdexcept>

namespace opcost {

/// A backend cannot run this operator, type or size. A sweep notes the reason and goes on.
class unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The machine failed, not the input: no driver, a library error, a full disk.
class system_failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace opcost

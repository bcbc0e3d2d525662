#pragma once

#include <cstddef>
#include <functional>
#include <string>

namespace opcost {

/// Called with the steps done, the steps in all, and the name of the one that starts. At the end
/// the two counts are equal.
using progress_callback = std::function<void(std::size_t, std::size_t, const std::string&)>;

}  // namespace opcost

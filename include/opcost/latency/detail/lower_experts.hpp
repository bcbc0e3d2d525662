#pragma once

#include <opcost/latency/detail/kernel.hpp>

namespace opcost::detail::latency {}  // namespace opcost::detail::latency

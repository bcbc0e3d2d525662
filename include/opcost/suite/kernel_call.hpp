#pragma once

#include <opcost/measure/kernel_call.hpp>

namespace opcost::suite {

using opcost::kernel_call;

}  // namespace opcost::suite

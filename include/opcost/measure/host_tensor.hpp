#pragma once
#include <opcost/reference/host_tensor.hpp>

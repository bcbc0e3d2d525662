#pragma once
#include <opcost/aten/operator_map.hpp>

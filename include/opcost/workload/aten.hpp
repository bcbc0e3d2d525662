#pragma once
#include <opcost/aten/operators.hpp>

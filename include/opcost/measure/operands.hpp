#pragma once
#include <opcost/reference/operands.hpp>

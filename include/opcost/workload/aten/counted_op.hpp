#pragma once
#include <opcost/aten/counted_op.hpp>

#pragma once
#include <opcost/text/parse_op.hpp>

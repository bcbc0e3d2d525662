#pragma once
#include <opcost/aten/call.hpp>

#pragma once
#include <opcost/aten/call_reader.hpp>

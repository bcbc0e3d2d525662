#pragma once
#include <opcost/profiler/profiler.hpp>

#pragma once
#include <opcost/profiler/recording.hpp>

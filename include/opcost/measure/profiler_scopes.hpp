#pragma once
#include <opcost/profiler/scopes.hpp>

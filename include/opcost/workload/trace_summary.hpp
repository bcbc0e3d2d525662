#pragma once
#include <opcost/trace/summary.hpp>

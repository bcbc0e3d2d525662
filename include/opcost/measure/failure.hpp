#pragma once
#include <opcost/workload/failure.hpp>

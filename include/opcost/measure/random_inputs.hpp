#pragma once
#include <opcost/reference/random_inputs.hpp>

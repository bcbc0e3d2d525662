#pragma once
#include <opcost/reference/reference.hpp>

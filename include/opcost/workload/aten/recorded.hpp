#pragma once
#include <opcost/aten/recorded.hpp>

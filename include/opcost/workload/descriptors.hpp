#pragma once
#include <opcost/text/descriptors.hpp>

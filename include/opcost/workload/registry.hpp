#pragma once
#include <opcost/text/registry.hpp>

#pragma once
#include <opcost/reference/chain.hpp>

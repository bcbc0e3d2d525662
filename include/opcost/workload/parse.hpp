#pragma once
#include <opcost/text/parse.hpp>

#pragma once
#include <opcost/text/settings.hpp>

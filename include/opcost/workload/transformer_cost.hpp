#pragma once
#include <opcost/models/transformer_cost.hpp>

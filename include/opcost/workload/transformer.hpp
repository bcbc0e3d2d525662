#pragma once
#include <opcost/models/transformer.hpp>

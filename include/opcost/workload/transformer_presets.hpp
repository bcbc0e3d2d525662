#pragma once
#include <opcost/models/transformer_presets.hpp>

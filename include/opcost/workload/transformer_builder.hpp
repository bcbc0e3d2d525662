#pragma once
#include <opcost/models/transformer_builder.hpp>

#pragma once

#include <opcost/models/blocks/attention.hpp>
#include <opcost/models/blocks/feed_forward.hpp>
#include <opcost/models/blocks/heads.hpp>
#include <opcost/models/blocks/latent_attention.hpp>
#include <opcost/models/blocks/recurrent.hpp>
#include <opcost/models/blocks/stems.hpp>
#include <opcost/models/blocks/structure.hpp>

#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/fixed_text.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/core/units.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

enum class link_topology : unsigned char {
  unknown,   ///< Taken as `switched`, which gives the lowest bound.
  switched,  ///< Any peer at the full rate.
  mesh,      ///< Direct links, so that a group gets only those between its members.
  bus,       ///< PCIe, through the host.
};

OPCOST_HD constexpr const char* name_of(link_topology topology) {
  switch (topology) {
    case link_topology::unknown: return "unknown";
    case link_topology::switched: return "switched";
    case link_topology::mesh: return "mesh";
    case link_topology::bus: return "bus";
  }
  return nullptr;
}

/// How a device reaches its peers. Rates are per device and direction; vendors quote twice as much.
struct interconnect {
  fixed_text<24> name{};  ///< Such as `nvlink4`.
  link_topology topology = link_topology::unknown;
  maybe<byte_rate> bandwidth{};  ///< To all peers together.
  maybe<int> domain_gpus{};      ///< How many devices the links join into one node.
  maybe<byte_rate> network{};    ///< To other nodes.
  maybe<byte_rate> pair{};       ///< To one peer, in a mesh.

  constexpr bool operator==(const interconnect&) const = default;
};

}  // namespace opcost::inline OPCOST_ERROR_MODE

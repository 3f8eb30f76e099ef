// What the newest view asks of a server.
#pragma once

#include <vector>

#include "proxy/freshness/floor.h"

namespace ketamux::control {

struct Role {
  bool is_in_view = false;
  bool is_routed_to = false;   // workers may send it requests
  bool is_in_service = false;  // that, and it is on the ring
  bool detects_peers = false;  // it is one of those at which the pool looks for other proxies
  std::vector<freshness::Floor> floors;
};

}  // namespace ketamux::control

// What the newest view asks of a server.
#pragma once

#include <vector>

#include "proxy/freshness/floor.h"

namespace ketamux::control {

struct Role {
  bool is_in_view = false;
  uint64_t identity = 0;
  bool is_routed_to = false;  // workers may send it requests
  bool shares_keys = false;   // with other places
  bool holds_items = false;   // that count now, or will when it returns
  std::vector<freshness::Floor> floors;
};

}  // namespace ketamux::control

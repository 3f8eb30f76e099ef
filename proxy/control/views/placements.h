// Walks the placements of a pool's view.
#pragma once

#include <set>

#include "proxy/pool/view/view.h"

namespace ketamux::control {

void for_each_earlier_placement(auto& view, const auto& visit) {
  for (auto& warm_up : view.warm_ups) visit(warm_up.sources);
  if (view.first_homes) visit(view.first_homes->placement);
}

}  // namespace ketamux::control

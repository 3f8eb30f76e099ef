// Which keys move between two layouts. Members are the same if their names are.
#pragma once

#include "ring/layout.h"

namespace ketamux::ring {

struct Movement {
  struct Flow {
    size_t from;  // among the members before
    size_t to;    // among the members after
    double share;
  };

  double share = 0;         // of all keys
  std::vector<Flow> flows;  // the largest first
  size_t samples = 0;       // 0 if the figures are exact
};

// Exact where the distribution allows it. With hundreds of members that takes seconds.
Movement movement(const Layout& before, const Layout& after);
// Between rings of theirs that may lack some members.
Movement movement(Layout before, const Ring& ring_before, Layout after, const Ring& ring_after);

// Within milliseconds, and to about half a percentage point.
Movement quick_movement(const Layout& before, const Layout& after);

}  // namespace ketamux::ring

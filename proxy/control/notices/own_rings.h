// The rings that this proxy claims for one pool.
#pragma once

#include "proxy/control/notices/description.h"

namespace ketamux::control {

struct OwnRing : Description {
  bool is_used = false;  // under a permit
};

struct OwnRings {
  // In the order of a notice's rings.
  void for_each(const auto& visit) const {
    if (in_use) visit(*in_use);
    if (pending) visit(*pending);
    std::ranges::for_each(closing, visit);
  }
  // Of the one in use and the next.
  [[nodiscard]] bool any_of(const auto& test) const { return (in_use && test(*in_use)) || (pending && test(*pending)); }
  [[nodiscard]] const notices::Ring* ring_in_use() const { return in_use ? &in_use->ring : nullptr; }

  std::optional<OwnRing> in_use;
  std::optional<OwnRing> pending;  // until the others have heard of it
  std::vector<OwnRing> closing;    // until the workers have adopted the next
};

}  // namespace ketamux::control

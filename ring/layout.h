// A pool's full ring, with what it was made from.
#pragma once

#include "ring/ring.h"

namespace ketamux::ring {

struct Layout {
  Layout(const Settings& ring_settings, std::vector<Member> ring_members)
      : settings(ring_settings), members(std::move(ring_members)), ring(settings, members) {}

  // For each of these members, its index among `other`'s by name, or kNobody.
  [[nodiscard]] std::vector<size_t> positions_in(const Layout& other) const;
  // Whether this is `other` with more members at most, so that none of `other`'s can have gained a key.
  [[nodiscard]] bool only_adds_to(const Layout& other) const;

  Settings settings;
  std::vector<Member> members;
  Ring ring;
};

}  // namespace ketamux::ring

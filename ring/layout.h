// A pool's full ring, with what it was made from.
#pragma once

#include "ring/ring.h"

namespace ketamux::ring {

struct Layout {
  Layout(const Settings& ring_settings, std::vector<Member> ring_members)
      : settings(ring_settings), members(std::move(ring_members)), ring(settings, members) {}
  // As borrowing_from() would give it, but the borrowed points are never made.
  Layout(const Settings& ring_settings, std::vector<Member> ring_members, const Layout& newer)
      : settings(ring_settings), members(std::move(ring_members)), ring(settings, members, &newer.ring) {}

  [[nodiscard]] LiveSet full() const { return all_but_spares(members); }
  // For each of these members, its index among `other`'s by name, or kNobody.
  [[nodiscard]] std::vector<size_t> positions_in(const Layout& other) const;
  // Whether this is `other` with more members at most, so that none of `other`'s can have gained a key.
  [[nodiscard]] bool only_adds_to(const Layout& other) const;
  // An equal layout that shares the points of the members that `newer` has too, and so takes little memory while
  // `newer` lives. Its lookups are slower. Only native ketama has enough points to gain from that; any other, and one
  // with too little in common with `newer`, stands alone. `newer` is not itself a borrower.
  [[nodiscard]] Layout borrowing_from(const Layout& newer) const;
  // About the heap that it holds, less what it has borrowed.
  [[nodiscard]] size_t bytes() const { return heap_of(members) + ring.bytes(); }

  Settings settings;
  std::vector<Member> members;
  Ring ring;
};

}  // namespace ketamux::ring

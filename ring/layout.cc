#include "ring/layout.h"

#include <algorithm>
#include <unordered_map>

#include "ring/dialect.h"

namespace ketamux::ring {

std::vector<size_t> Layout::positions_in(const Layout& other) const {
  std::unordered_map<std::string_view, size_t> by_name;
  for (size_t i = 0; i < other.members.size(); ++i) by_name[other.members[i].name] = i;
  std::vector<size_t> positions;
  for (const Member& member : members) {
    const auto found = by_name.find(member.name);
    positions.push_back(found == by_name.end() ? kNobody : found->second);
  }
  return positions;
}

Layout Layout::borrowing_from(const Layout& newer) const {
  Layout borrower = *this;
  borrower.ring = ring.borrowing_from(newer.ring);
  return borrower;
}

bool Layout::only_adds_to(const Layout& other) const {
  if (settings != other.settings) return false;
  // With zones, a new member can change which of the others holds a further copy.
  const bool has_zones =
      settings.replicas > 1 && std::ranges::any_of(members, [](const Member& member) { return !member.zone.empty(); });
  if (!is_stable(settings) || has_zones) return members == other.members;
  const std::vector<size_t> here = other.positions_in(*this);
  for (size_t i = 0; i < here.size(); ++i) {
    if (here[i] == kNobody || members[here[i]] != other.members[i]) return false;
  }
  return true;
}

}  // namespace ketamux::ring

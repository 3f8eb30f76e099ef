#include "ring/modula.h"

#include <algorithm>

#include "ring/xxh3.h"

namespace ketamux::ring {

Modula::Modula(std::vector<Member> members, LiveSet live) : members_(std::move(members)), live_(std::move(live)) {
  uint64_t end = 0;
  for (const size_t member : order_by_name(members_)) {
    if (!live_[member]) continue;
    end += members_[member].weight;
    slots_.push_back({end, member});
  }
}

size_t Modula::owner(std::string_view key) const {
  if (slots_.empty()) return kNobody;
  return std::ranges::upper_bound(slots_, xxh3(key) % slots_.back().end, {}, &Arc::end)->member;
}

}  // namespace ketamux::ring

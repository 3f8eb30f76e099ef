#include "proxy/pool/view/view.h"

#include <algorithm>

namespace ketamux::pool {

Placement::Placement(LayoutPtr full, std::vector<ServerId> of_members, ring::LiveSet on_ring)
    : layout(std::move(full)),
      servers(std::move(of_members)),
      live(std::move(on_ring)),
      is_full(live == layout->full()),
      ring(is_full ? layout->ring : layout->ring.rebuilt_with(live)) {}

bool has_same_places(const PoolView& last, const PoolView& next) {
  const auto is_unchanged = [&](const auto& entry) {
    const auto before = last.servers.find(entry.first);
    return before != last.servers.end() && before->second.is_up == entry.second.is_up &&
           before->second.joined == entry.second.joined;
  };
  return last.placement == next.placement && last.ring_began == next.ring_began &&
         !last.keys->differs_from(*next.keys) && std::ranges::all_of(next.servers, is_unchanged) &&
         std::ranges::equal(last.warm_ups, next.warm_ups, {}, &WarmUp::sources, &WarmUp::sources);
}

}  // namespace ketamux::pool

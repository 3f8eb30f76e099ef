#include "proxy/control/notices/honoured_rings.h"

namespace ketamux::control {

void HonouredRings::update(const notices::Ids& honoured, notices::Ids claimed, const OwnRings& own,
                           const notices::News& news) {
  ring_claims_.merge(claimed);
  std::erase_if(ring_claims_, [&](notices::Id id) { return !honoured.contains(id); });
  std::erase_if(rings_, [&](const auto& each) { return !honoured.contains(each.first); });
  own.for_each([this](const OwnRing& each) {
    if (is_ring(each.id)) rings_.try_emplace(each.id, each.ring);
  });
  running_past_ = routes_;
  for (const notices::Id id : honoured) {
    if (is_ring(id) && news.ring(id) != nullptr) rings_.try_emplace(id, *news.ring(id));
    running_past_.insert(rings_.contains(id) ? rings_.at(id).past : id);
  }
  gather_blobs(own, news);
}

void HonouredRings::gather_blobs(const OwnRings& own, const notices::News& news) {
  const notices::Blobs before = std::exchange(blobs_, news.blobs());
  own.for_each([this](const OwnRing& each) { blobs_.insert(each.blobs.begin(), each.blobs.end()); });
  for (const auto& entry : rings_) {
    for (const notices::Spread& spread : entry.second.coverage.rings) {
      for (const notices::Id id : {spread.layout, spread.servers}) {
        if (before.contains(id)) blobs_.insert(*before.find(id));
      }
    }
  }
}

}  // namespace ketamux::control

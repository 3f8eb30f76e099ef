#include "proxy/control/source_search.h"

#include <algorithm>

#include "proxy/control/notices/addresses.h"

namespace ketamux::control {
namespace {

// Those that the first view may go on from.
notices::Ids rings_in(const notices::News& news) {
  notices::Ids rings;
  for (const auto& entry : news.notices()) rings.insert(entry.second.rings.begin(), entry.second.rings.end());
  return rings.empty() ? notices::Ids{news.last_ring()} : rings;
}

}  // namespace

Monitors seek_sources(Pools& pools, const conf::Config& config, const conf::Pool& pool) {
  if (pool.is_remote || pool.warm_up.count() == 0) return {};
  NoticeKeeper& keeper = pools.notices_for(pool)->keeper;
  MonitorContext& context = pools.context();
  notices::Identities members;
  std::set<std::string> addresses;
  for (const Monitor* const monitor : keeper.monitors()) {
    members.insert(monitor->identity());
    addresses.insert(monitor->backend().address.text());
  }
  notices::Identities known = members;
  known.insert(0);
  Monitors sources;
  for (const notices::Id id : rings_in(keeper.news())) {
    const auto* const ring = keeper.news().ring(id);
    if (ring == nullptr || std::ranges::includes(known, ring->servers)) continue;
    for (const auto& [server, backend] : backends_of(*ring, keeper.news().blobs())) {
      if (!known.insert(server).second || !addresses.insert(backend.address.text()).second) continue;
      sources.push_back(std::make_shared<Monitor>(context, context.next_id(), config, pool, backend));
      sources.back()->board().expect(server, members);
      sources.back()->start();
    }
  }
  return sources;
}

}  // namespace ketamux::control

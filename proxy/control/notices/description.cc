#include "proxy/control/notices/description.h"

#include <fmt/format.h>

#include "proxy/control/notices/addresses.h"
#include "proxy/control/state/view_documents.h"
#include "proxy/control/views/placements.h"
#include "ring/xxh3.h"

namespace ketamux::control {

using notices::Id;

Id cache_of(const conf::Pool& pool) { return ring::xxh3(pool.cache()); }

Id tag_of(const conf::Pool& pool) {
  if (!pool.cache_name.empty()) return 0;
  conf::Pool sorted = pool;
  const bool is_by_position =
      pool.ring.distribution == ring::Method::modula || pool.ring.distribution == ring::Method::furc;
  if (pool.ring.style == ring::Style::native || !is_by_position)
    std::ranges::sort(sorted.backends, {}, &conf::Backend::name);
  std::string text = state::write_ring(pool.ring, sorted.members());
  for (const conf::Backend& backend : sorted.backends) text += backend.address.text();
  return ring::xxh3(text);
}

notices::Rules rules_of(const pool::RoutedKeys& keys) {
  notices::Rules rules;
  for (const auto& [prefix, is_covered] : keys.rules()) rules.emplace_back(prefix, is_covered);
  return rules;
}

pool::RoutedKeys keys_of(const notices::Rules& rules) {
  std::vector<pool::RoutedKeys::Rule> all;
  for (const auto& [prefix, is_covered] : rules) all.push_back({prefix, is_covered});
  return pool::RoutedKeys(std::move(all));
}

Id past_key_of(const notices::Coverage& coverage) { return ring::xxh3(write(coverage)); }

Id Describer::add_layout(const pool::LayoutPtr& layout, notices::Blobs& blobs) {
  for (const auto& [known, blob] : layouts_) {
    if (known.lock() == layout) return blobs.insert(blob).first->first;
  }
  auto alive = std::exchange(layouts_, {});
  std::ranges::copy_if(alive, std::back_inserter(layouts_), [](const auto& each) { return !each.first.expired(); });
  const Id id = notices::add_blob(blobs, state::write_ring(layout->settings, layout->members));
  layouts_.emplace_back(layout, *blobs.find(id));
  return id;
}

Id Describer::file_of(const conf::Pool& settings, const PoolReport& report) {
  notices::Blobs unused;
  std::vector<uint64_t> numbers{add_layout(report.layout, unused), static_cast<uint64_t>(settings.on_failure)};
  for (size_t i = 0; i < report.members.size(); ++i)
    numbers.push_back(2 * report.servers.at(report.members[i]).identity + (settings.backends[i].is_drained ? 1 : 0));
  return ring::xxh3(fmt::format("{}", fmt::join(numbers, " ")));
}

notices::Spread Describer::describe(const pool::Placement& placement, const pool::PoolView& view,
                                    notices::Blobs& blobs) {
  notices::Spread spread{add_layout(placement.layout, blobs)};
  std::vector<notices::Identity> servers;
  for (size_t i = 0; i < placement.servers.size(); ++i) {
    const auto server = view.servers.find(placement.servers[i]);
    servers.push_back(server == view.servers.end() ? 0 : server->second.identity);
    if (placement.live[i] == placement.layout->members[i].is_spare) spread.flipped.push_back(i);
  }
  spread.servers = notices::add_blob(blobs, notices::write(servers));
  return spread;
}

Description Describer::describe(pool::PoolView& view, const conf::Pool& settings, Id file, const notices::Ring* base) {
  Description made{.spreads_keys = view.spreads_keys()};
  notices::Ring& ring = made.ring;
  ring.coverage.rings.push_back(describe(view.placement, view, made.blobs));
  if (const pool::Placement* const acting = displaced_acting_homes(view))
    ring.coverage.rings[0].flipped_by_drains = describe(*acting, view, made.blobs).flipped;
  for (const pool::WarmUp& each : view.warm_ups) {
    ring.coverage.rings.push_back(describe(each.sources, view, made.blobs));
    ring.warm_ups.push_back({each.ring_began, each.ring_ended});
  }
  ring.began = view.ring_began;
  ring.copied_up_to = view.copied_up_to;
  ring.left_behind = view.left_behind;
  const std::set<pool::ServerId> in_service = serving(view);
  for (const auto& [id, server] : view.servers) {
    if (!server.is_up) ring.down.insert(server.identity);
    if (!in_service.contains(id)) made.debts.insert(server.identity);
    if (made.spreads_keys)
      ring.ranks.push_back(
          {server.identity, server.joined, server.last_loss, server.ranked_process.pid, server.ranked_process.started});
  }
  // One server may be listed twice.
  for (const pool::ServerId id : in_service) made.debts.erase(view.servers.at(id).identity);
  std::ranges::sort(ring.ranks);
  if (view.first_homes)
    ring.first_homes = {
        {describe(view.first_homes->placement, view, made.blobs)}, "", rules_of(*view.first_homes->keys)};
  ring.has_changed_homes = view.has_changed_homes;
  ring.file = file;
  ring.shape = ring::xxh3(write(ring));

  ring.version = view.ring_version =
      base == nullptr ? view.ring_version + 1 : base->version + (base->shape == ring.shape ? 0 : 1);
  if (base != nullptr) ring.parent = base->shape == ring.shape ? base->parent : base->shape;
  ring.tag = tag_of(settings);
  ring.addresses.push_back(add_addresses(view.placement, view, made.blobs));
  for (const pool::WarmUp& each : view.warm_ups)
    ring.addresses.push_back(add_addresses(each.sources, view, made.blobs));
  ring.coverage.pool = settings.name;
  ring.coverage.rules = rules_of(*view.keys);
  ring.past = past_key_of(ring.coverage);
  made.id = notices::add_blob(made.blobs, write(ring));
  return made;
}

}  // namespace ketamux::control

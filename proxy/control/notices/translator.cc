#include "proxy/control/notices/translator.h"

#include "proxy/control/state/view_documents.h"
#include "proxy/control/views/placements.h"
#include "proxy/pool/view/places.h"

namespace ketamux::control {
namespace {

using notices::Id;
using pool::Placement;
using pool::PoolView;
using pool::ServerId;

bool is_among(const std::vector<Placement>& rings, ServerId server) {
  return std::ranges::any_of(rings,
                             [server](const Placement& each) { return std::ranges::count(each.servers, server) != 0; });
}

bool has_rings_of(const PoolView& view, const std::vector<Placement>& rings) {
  return rings.size() == 1 + view.warm_ups.size() && rings[0] == view.placement &&
         std::ranges::equal(rings.begin() + 1, rings.end(), view.warm_ups.begin(), view.warm_ups.end(), {}, {},
                            &pool::WarmUp::sources);
}

// Whether each of the view's servers that `then` had was the home of at least the keys that are its own now.
bool had_the_homes_of(const PoolView& view, const Placement& then, const std::set<ServerId>& had) {
  if (!view.placement.is_full || !view.warm_ups.empty() || !view.placement.layout->only_adds_to(*then.layout))
    return false;
  const std::vector<size_t> by_name = view.placement.layout->positions_in(*then.layout);
  for (size_t i = 0; i < by_name.size(); ++i) {
    const ServerId server = view.placement.servers[i];
    if (had.contains(server) && (by_name[i] == ring::kNobody || then.servers[by_name[i]] != server)) return false;
  }
  return true;
}

Reach reach_of(pool::Epoch epoch, const PoolView& view) {
  Reach reach{std::move(epoch)};
  const std::vector<Placement>& rings = reach.epoch.rings;
  std::set<ServerId> had;
  for (const Placement& each : rings) had.insert(each.servers.begin(), each.servers.end());
  if (reach.epoch.keys && !view.keys->gains_over(*reach.epoch.keys)) reach.epoch.keys = nullptr;
  const bool is_harmless = !reach.epoch.keys && (rings.empty() || has_rings_of(view, rings) ||
                                                 (view.warm_ups.empty() && rings[0] == view.placement) ||
                                                 had_the_homes_of(view, rings[0], had));
  for (const ServerId id : serving(view)) {
    if (!rings.empty() && !had.contains(id)) {
      reach.all_keys.push_back(id);
    } else if (!is_harmless) {
      reach.some_keys.push_back(id);
    }
  }
  return reach;
}

// Pools of one cache share their rings, and so their first homes. Those have to cover the first keys of them all, or
// the keys of one would count as having come from another pool, and change their CAS tokens.
void add_own_first_homes(const PoolView& view, PoolView& based) {
  if (!based.first_homes) based.first_homes = view.first_homes;
  const pool::RoutedKeys& own = view.first_homes ? *view.first_homes->keys : *view.keys;
  if (based.first_homes && view.ring_version != 0 && own.gains_over(*based.first_homes->keys))
    based.first_homes->keys = std::make_shared<pool::RoutedKeys>(own.together_with(*based.first_homes->keys));
}

}  // namespace

// Finds this process's id of a server. Of two backends with one identity, the name tells.
class Translator::Servers {
 public:
  // If it `invents_ids`, a server that is unknown here gets one of its own.
  explicit Servers(bool invents_ids) : invents_ids_(invents_ids) {}

  void add(notices::Identity identity, const std::string& name, ServerId id) {
    ids_.try_emplace({identity, ""}, id);
    ids_.try_emplace({identity, name}, id);
  }
  ServerId find(notices::Identity identity, const std::string& name) {
    auto known = ids_.find({identity, name});
    if (known == ids_.end()) known = ids_.find({identity, ""});
    const ServerId id = known != ids_.end() ? known->second : invents_ids_ ? ServerId{identity} : ServerId::none;
    if (id != ServerId::none) found[id] = identity;
    return id;
  }

  std::map<ServerId, notices::Identity> found;

 private:
  bool invents_ids_;
  std::map<std::pair<notices::Identity, std::string>, ServerId> ids_;
};

void Translator::begin(const pool::LayoutPtr& present, const PoolView& view) {
  offered_ = {view.placement.layout};
  for_each_earlier_placement(view, [this](const Placement& each) { offered_.push_back(each.layout); });
  layouts_[1] = std::exchange(layouts_[0], {});
  placements_[1] = std::exchange(placements_[0], {});
  if (std::exchange(present_, present) == present) return;
  // Each is to borrow from the new one, or it would keep the last alive.
  for (const auto& entry : std::exchange(layouts_[1], {})) offered_.push_back(entry.second);
  placements_[1].clear();
}

pool::LayoutPtr Translator::layout_in(const notices::Blobs& blobs, Id id) {
  pool::LayoutPtr& layout = layouts_[0][id];
  if (!layout) layout = layouts_[1][id];
  auto written = layout || !blobs.contains(id) ? std::nullopt : state::read_ring(*blobs.at(id));
  if (!written) return layout;
  const auto is_it = [&](const pool::LayoutPtr& each) {
    return each && each->settings == written->first && each->members == written->second;
  };
  if (is_it(present_)) return layout = present_;
  const auto equal = std::ranges::find_if(offered_, is_it);
  if (equal != offered_.end()) return layout = std::make_shared<ring::Layout>((*equal)->borrowing_from(*present_));
  return layout = std::make_shared<ring::Layout>(written->first, std::move(written->second), *present_);
}

std::optional<Translator::Placements> Translator::read(const notices::Coverage& coverage, const notices::Blobs& blobs,
                                                       Servers& servers) {
  Placements rings;
  if (coverage.rings.size() > 1 + pool::kMostWarmUps) return std::nullopt;
  for (const notices::Spread& spread : coverage.rings) {
    const pool::LayoutPtr layout = layout_in(blobs, spread.layout);
    const auto identities = identities_of(spread, blobs);
    const auto is_member = [&](size_t index) { return index < layout->members.size(); };
    if (!layout || !identities || identities->size() != layout->members.size() ||
        !std::ranges::all_of(spread.flipped, is_member))
      return std::nullopt;
    const std::pair key(spread.layout, spread.flipped);
    if (!placements_[0].contains(key)) placements_[0].insert(placements_[1].extract(key));
    ring::LiveSet live = layout->full();
    for (const size_t index : spread.flipped) live[index] = !live[index];
    Placement& placement =
        rings.emplace_back(placements_[0].try_emplace(key, layout, std::vector<ServerId>(), live).first->second);
    for (size_t i = 0; i < identities->size(); ++i)
      placement.servers.push_back(servers.find((*identities)[i], layout->members[i].name));
  }
  return rings;
}

std::optional<PoolView> Translator::read(const notices::Ring& ring, const notices::Blobs& blobs, Servers& servers) {
  servers.found.clear();
  const std::optional<Placements> rings = read(ring.coverage, blobs, servers);
  if (!rings || rings->size() != 1 + ring.warm_ups.size()) return std::nullopt;
  PoolView view{rings->front(), std::make_shared<pool::RoutedKeys>(keys_of(ring.coverage.rules))};
  for (size_t i = 1; i < rings->size(); ++i)
    view.warm_ups.push_back({(*rings)[i], {}, ring.warm_ups[i - 1][0], ring.warm_ups[i - 1][1]});
  view.ring_began = ring.began;
  view.copied_up_to = ring.copied_up_to;
  view.left_behind = ring.left_behind;
  view.ring_version = ring.version;
  view.has_changed_homes = ring.has_changed_homes;
  for (const auto& [id, identity] : servers.found) {
    pool::ServerView& server = view.servers[id] = {.is_up = !ring.down.contains(identity), .identity = identity};
    const auto rank = std::ranges::lower_bound(ring.ranks, identity, {}, [](const auto& each) { return each[0]; });
    if (rank == ring.ranks.end() || (*rank)[0] != identity) continue;
    server.joined = (*rank)[1];
    server.last_loss = (*rank)[2];
    server.ranked_process = {static_cast<uint32_t>((*rank)[3]), static_cast<uint32_t>((*rank)[4])};
  }
  return view;
}

Translation Translator::translate(const Translation::Order& order) {
  const PoolView& view = *order.view;
  begin(view.placement.layout, view);
  Servers servers(true);
  for (const auto& [id, server] : std::map(view.servers.begin(), view.servers.end()))
    servers.add(server.identity, server.name, id);
  Translation made;
  for (const auto& [key, coverage] : order.coverages) {
    std::optional<Placements> rings = read(coverage, order.blobs, servers);
    if (!rings) continue;
    // The keys that another pool does not get are its routes' matter.
    const auto keys =
        coverage.pool == order.pool ? std::make_shared<pool::RoutedKeys>(keys_of(coverage.rules)) : nullptr;
    pool::Epoch epoch{std::move(*rings), keys};
    if (!coverage.rings.empty() && !coverage.rings[0].flipped_by_drains.empty()) {
      const notices::Spread& ring = coverage.rings[0];
      const notices::Coverage by_drains{{{ring.layout, ring.servers, ring.flipped_by_drains}}};
      if (const auto acting = read(by_drains, order.blobs, servers)) epoch.acting_homes = acting->front();
    }
    made.reaches[key] = reach_of(std::move(epoch), view);
  }
  for (const auto& [id, ring] : order.rings) {
    std::optional<PoolView> rival = read(ring, order.blobs, servers);
    if (rival && !is_among({rival->placement}, ServerId::none))
      made.rings[id] = std::make_shared<PoolView>(std::move(*rival));
  }
  offered_.clear();
  return made;
}

std::optional<PoolView> Translator::rebase(const PoolView& view, const notices::Ring& ring, const notices::Blobs& blobs,
                                           const PoolReport& report) {
  begin(report.layout, view);
  Servers servers(false);
  for (size_t i = 0; i < report.members.size(); ++i)
    servers.add(report.servers.at(report.members[i]).identity, report.layout->members[i].name, report.members[i]);
  for (const auto& [id, server] : report.servers)
    servers.add(server.identity, view.servers.contains(id) ? view.servers.at(id).name : "", id);
  std::optional<PoolView> based = read(ring, blobs, servers);
  const std::optional<Placements> first = read(ring.first_homes, blobs, servers);
  offered_.clear();
  if (!based) return std::nullopt;
  based->keys = view.keys;
  // What has been copied to a server that is unknown here has to be copied again.
  if (is_among({based->placement}, ServerId::none)) based->copied_up_to = 0;
  if (first && first->size() == 1)
    based->first_homes = {first->front(), std::make_shared<pool::RoutedKeys>(keys_of(ring.first_homes.rules))};
  if (ring.coverage.pool != report.pool_name) add_own_first_homes(view, *based);
  for (pool::WarmUp& warm_up : based->warm_ups) {
    const auto own = std::ranges::find(view.warm_ups, warm_up.sources, &pool::WarmUp::sources);
    warm_up.start = own != view.warm_ups.end() ? own->start : report.now;
  }
  for (auto& [id, server] : based->servers) {
    const auto own = view.servers.find(id);
    if (own == view.servers.end()) continue;
    const pool::ServerView shared = std::exchange(server, own->second);
    server.is_up = shared.is_up;
    if (std::exchange(server.joined, shared.joined) < shared.joined && view.ring_version != 0)
      server.refilling_since = report.now;
    server.last_loss =
        ring.ranks.empty() ? report.servers.at(id).last_loss : std::max(server.last_loss, shared.last_loss);
    if (shared.ranked_process) server.ranked_process = shared.ranked_process;
  }
  return based;
}

}  // namespace ketamux::control

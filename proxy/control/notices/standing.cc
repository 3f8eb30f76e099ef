#include "proxy/control/notices/standing.h"

#include "proxy/control/views/placements.h"

namespace ketamux::control {
namespace {

using freshness::Floor;

void add_over_all(pool::Standing& standing, pool::ServerId server, const Floor& floor) {
  if (floor) standing.floors_over_all[server] = both_of(standing.floors_over_all[server], floor);
  standing.has_disputes = standing.has_disputes || floor.is_contested();
}

Floor contested(pool::ServerId /*server*/) { return Floor::contested(); }

}  // namespace

std::optional<Translation::Order> StandingMaker::order_for(const std::shared_ptr<const pool::PoolView>& view,
                                                           const std::string& pool, const NoticeKeeper& keeper,
                                                           const Routes& routes) const {
  bool is_known = view == view_;
  const auto need = [&](notices::Id id) { is_known = is_known && asked_for_.contains(id); };
  for (const auto& [key, past] : keeper.news().past()) {
    if (past.of == notices::Past::Of::ring) need(key);
  }
  for (const auto& entry : keeper.honoured().rings()) need(entry.first);
  for (const auto& entry : routes) need(entry.first);
  // What could not be read may have lacked one.
  const bool is_whole = translation_.reaches.size() + translation_.rings.size() == asked_for_.size();
  if (is_known && (is_whole || std::ranges::all_of(keeper.honoured().blobs(),
                                                   [this](const auto& each) { return blobs_.contains(each.first); })))
    return std::nullopt;

  Translation::Order order{view, pool, routes, keeper.honoured().rings(), keeper.honoured().blobs()};
  for (const auto& [key, past] : keeper.news().past()) {
    if (past.of == notices::Past::Of::ring) order.coverages[key] = past.coverage;
  }
  for (const auto& entry : order.rings) order.coverages[entry.second.past] = entry.second.coverage;
  return order;
}

void StandingMaker::take(const Translation::Order& order, Translation translation) {
  view_ = order.view;
  translation_ = std::move(translation);
  asked_for_.clear();
  blobs_.clear();
  for (const auto& entry : order.coverages) asked_for_.insert(entry.first);
  for (const auto& entry : order.rings) asked_for_.insert(entry.first);
  for (const auto& entry : order.blobs) blobs_.insert(entry.first);
}

// A ring that cannot be read may have put any key anywhere.
void StandingMaker::add(pool::Standing& standing, const pool::PoolView& view, notices::Id key,
                        const FloorOf& floor_of) const {
  const auto reach = translation_.reaches.find(key);
  if (reach == translation_.reaches.end()) {
    for (const pool::ServerId id : serving(view)) add_over_all(standing, id, floor_of(id));
    return;
  }
  for (const pool::ServerId id : reach->second.all_keys) add_over_all(standing, id, floor_of(id));
  std::unordered_map<pool::ServerId, Floor> floors;
  for (const pool::ServerId id : reach->second.some_keys) {
    if (const Floor floor = floor_of(id)) floors[id] = floor;
    standing.has_disputes = standing.has_disputes || floor_of(id).is_contested();
  }
  if (!floors.empty()) standing.epochs.emplace_back(reach->second.epoch).floors = std::move(floors);
}

void StandingMaker::add_claim(pool::Standing& standing, const pool::PoolView& view, notices::Id claim,
                              const NoticeKeeper& keeper) const {
  if (!keeper.honoured().is_ring(claim)) {
    for (const auto& [id, server] : view.servers) {
      if (server.identity != claim || !serving(view).contains(id)) continue;
      add_over_all(standing, id, Floor::contested());
      standing.behind.insert(id);
    }
    return;
  }
  if (keeper.own().in_use && keeper.own().in_use->id == claim) return;
  const auto ring = keeper.honoured().rings().find(claim);
  const auto rival = translation_.rings.find(claim);
  if (rival == translation_.rings.end() || ring == keeper.honoured().rings().end())
    return add(standing, view, 0, contested);
  add(standing, view, ring->second.past, contested);
  const notices::Ring* const own = keeper.own().ring_in_use();
  if (keeper.outlook().is_alone || (own != nullptr && own->shape == ring->second.shape)) return;
  standing.rivals.push_back(rival->second);
  standing.has_disputes = true;
}

// A member that is off the ring has no reach, but with the same layout it has kept up with its keys as their home,
// and with the same drains as their acting home.
// Nor has one that is down and on the ring, which may lack those of the keys that it stands in for.
std::vector<notices::Past::Part> StandingMaker::digestible(const NoticeKeeper& keeper) const {
  std::vector<notices::Past::Part> parts;
  const notices::Ring* const own = keeper.own().ring_in_use();
  if (own == nullptr || !view_->warm_ups.empty()) return parts;
  const pool::Placement& now = view_->placement;
  const size_t in_service = serving(*view_).size();
  if (std::cmp_not_equal(in_service, std::ranges::count(now.live, true))) return parts;
  const bool do_all_serve = in_service == now.servers.size();
  for (const auto& [key, past] : keeper.news().past()) {
    const auto reach = translation_.reaches.find(key);
    if (past.is_fold || key == own->past || reach == translation_.reaches.end() || reach->second.epoch.rings.empty() ||
        !reach->second.some_keys.empty() || past.coverage.pool != own->coverage.pool ||
        past.coverage.rules != own->coverage.rules)
      continue;
    const pool::Placement& then = reach->second.epoch.rings[0];
    if (!do_all_serve && (!then.has_layout(*now.layout) || then.servers != now.servers)) continue;
    const pool::Placement* const acting = displaced_acting_homes(*view_);
    if (acting != nullptr && reach->second.epoch.acting_homes != *acting) continue;
    notices::Past::Part& part = parts.emplace_back(notices::Past::Part{key, past.tick});
    for (const pool::ServerId id : reach->second.all_keys) part.servers.insert(view_->servers.at(id).identity);
  }
  return parts;
}

pool::Standing StandingMaker::make_for(notices::Id claim, const pool::PoolView& view,
                                       const NoticeKeeper& keeper) const {
  pool::Standing standing;
  add_claim(standing, view, claim, keeper);
  return standing;
}

pool::Standing StandingMaker::make(const pool::PoolView& view, const NoticeKeeper& keeper,
                                   const MonitorContext& context) const {
  const Outlook& outlook = keeper.outlook();
  pool::Standing standing{.permit = outlook.permit, .is_alone = outlook.is_alone, .is_cut_off = outlook.is_cut_off};
  const std::set<pool::ServerId> in_service = serving(view);
  const auto monitor_of = [&](pool::ServerId id) -> const Monitor& { return *context.monitors.at(id); };
  for (const auto& [key, past] : keeper.news().past()) {
    const FloorOf floor_of = [&, entry = ServerFloors::Entry(key, past.tick), &record = past](pool::ServerId id) {
      const ServerFloors& floors = monitor_of(id).board().floors();
      const Floor laid = floors.of(entry);
      return laid.is_contested() ? floors.inherited_by(record, view.servers.at(id).identity).value_or(laid) : laid;
    };
    if (past.of != notices::Past::Of::debt) add(standing, view, past.of == notices::Past::Of::ring ? key : 0, floor_of);
  }
  for (const auto& [id, server] : view.servers) {
    if (outlook.owed.contains(server.identity)) standing.owed.insert(id);
    if (!in_service.contains(id)) continue;
    if (outlook.behind.contains(server.identity)) standing.behind.insert(id);
    const BoardVisitor& board = monitor_of(id).board();
    if (const auto loss = keeper.news().past().find(server.identity); loss != keeper.news().past().end())
      add_over_all(standing, id, board.floors().of({loss->first, loss->second.tick}));
    if (board.is_of_newer_release() || monitor_of(id).identity() != server.identity)
      add_over_all(standing, id, Floor::contested());
  }
  for (const notices::Id claim : outlook.honoured) add_claim(standing, view, claim, keeper);
  for (const notices::Id key : keeper.honoured().routes()) add(standing, view, key, contested);
  standing.is_settling = standing.has_disputes && outlook.is_settling;
  return standing;
}

}  // namespace ketamux::control

#include "proxy/control/copier/givers.h"

#include <fmt/core.h>

#include "ring/dialect.h"
#include "ring/xxh3.h"

namespace ketamux::control {
namespace {

using pool::Placement;

// Whether servers have only left, so that none of the others has lost a key.
bool has_only_shrunk(const Placement& before, const Placement& after) {
  const ring::Layout& layout = *after.layout;
  if (!before.layout->only_adds_to(layout) || std::ranges::any_of(before.layout->members, &ring::Member::is_spare) ||
      (!keeps_places_on_failure(layout.settings) && !(before.is_full && after.is_full)))
    return false;
  const std::vector<size_t> positions = layout.positions_in(*before.layout);
  for (size_t i = 0; i < positions.size(); ++i) {
    if (after.live[i] && (!before.live[positions[i]] || before.servers[positions[i]] != after.servers[i])) return false;
  }
  return true;
}

}  // namespace

std::set<pool::ServerId> givers_of(const pool::PoolView& view) {
  std::set<pool::ServerId> all = serving(view);
  const auto follows_an_owner = [&](pool::ServerId id) { return has_lost_rank(view, id); };
  if (view.placement.layout->settings.replicas > 1 || std::ranges::any_of(all, follows_an_owner)) return all;
  const std::set<pool::ServerId> owners = serving_in(view, view.placement);
  std::set<pool::ServerId> givers;
  for (const pool::WarmUp& warm_up : view.warm_ups) {
    const bool owners_keep_all = view.warm_ups.size() == 1 && has_only_shrunk(warm_up.sources, view.placement);
    for (const pool::ServerId id : serving_in(view, warm_up.sources)) {
      if (!owners_keep_all || !owners.contains(id)) givers.insert(id);
    }
  }
  return givers;
}

// Of the proxies that can walk it, the one with the highest hash does.
bool is_own_share(const NoticeKeeper& keeper, notices::Id keys, notices::Identity server,
                  std::optional<notices::Id> mark) {
  const auto score = [server](notices::Id owner) { return ring::xxh3(fmt::format("{} {}", owner, server)); };
  const uint64_t own = score(keeper.owner());
  return keys != 0 && std::ranges::none_of(keeper.news().notices(), [&](const auto& each) {
           const auto& [owner, notice] = each;
           return notice.copier == keys && !notice.rings.empty() &&
                  (!mark || mark_of(keeper.news().ring(notice.rings[0])) == *mark) && !notice.down.contains(server) &&
                  score(owner) > own;
         });
}

std::string obstacle_in(const pool::PoolView& view, net::Loop& loop) {
  if (view.standing->has_disputes) return "some keys are contested";
  if (!view.standing->permit->holds(loop)) return "this proxy is out of touch with its backends";
  for (size_t i = 0; i < view.placement.servers.size(); ++i) {
    const pool::ServerView& server = view.servers.at(view.placement.servers[i]);
    if (view.placement.live[i] && (!server.is_up || !server.endpoint))
      return fmt::format("backend {} is down", server.name);
  }
  return "";
}

}  // namespace ketamux::control

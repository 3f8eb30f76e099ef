#include "proxy/control/views/warm_ups.h"

#include <algorithm>
#include <set>

#include "proxy/pool/view/places.h"
#include "ring/dialect.h"

namespace ketamux::control {
namespace {

using pool::Placement;
using pool::ServerId;
using pool::WarmUp;

// Whether a key may leave a server that can still be asked for it.
bool moves_keys(const Placement& before, const Placement& after, const PoolReport& report) {
  if (!before.has_layout(*after.layout)) return true;
  const std::vector<ring::Member>& members = after.layout->members;
  bool keeps_places = keeps_places_on_failure(after.layout->settings);
  for (size_t i = 0; i < members.size(); ++i) keeps_places = keeps_places || (members[i].is_spare && after.live[i]);
  for (size_t i = 0; i < before.servers.size(); ++i) {
    const bool takes_only_lost_keys = members[i].is_spare && before.is_full;
    if (before.live[i] != after.live[i] && (after.live[i] ? !takes_only_lost_keys : !keeps_places)) return true;
    if (before.servers[i] == ServerId::none) continue;
    const ServerReport& server = report.servers.at(before.servers[i]);
    const bool can_be_asked = before.live[i] && server.is_fit && !server.has_moved;
    if (can_be_asked && (!after.live[i] || after.servers[i] != before.servers[i])) return true;
  }
  return false;
}

void begin(std::vector<WarmUp>& warm_ups, const pool::PoolView& last, pool::Time now) {
  Placement sources = last.placement;
  for (size_t i = 0; i < sources.servers.size(); ++i) {
    if (!sources.live[i]) sources.servers[i] = ServerId::none;
  }
  const auto same = std::ranges::find(warm_ups, sources, &WarmUp::sources);
  if (same != warm_ups.end()) {
    same->start = now;  // so that a server which comes and goes does not push out the other warm-ups
    return;
  }
  if (warm_ups.size() == pool::kMostWarmUps) warm_ups.erase(warm_ups.begin());
  warm_ups.push_back({std::move(sources), now, last.ring_began, last_ordinal(last) + 1});
}

// A removed server is given up if its endpoint may be another's now, if only other proxies can find it, or if it is in
// the pool again under another spelling.
void drop_unsure_sources(std::vector<WarmUp>& warm_ups, const PoolReport& report) {
  const std::set<ServerId> members(report.members.begin(), report.members.end());
  const auto is_unsure = [&](ServerId id) {
    if (id == ServerId::none || members.contains(id)) return false;
    const ServerReport& source = report.servers.at(id);
    return source.has_moved || (source.is_not_found && source.is_fit) ||
           std::ranges::any_of(members, [&](ServerId member) {
             const ServerReport& other = report.servers.at(member);
             return other.endpoint == source.endpoint || other.identity == source.identity;
           });
  };
  for (WarmUp& warm_up : warm_ups) std::ranges::replace_if(warm_up.sources.servers, is_unsure, ServerId::none);
}

// A stand-in has only some of its keys' items. Once it is no source any more, their home leads and has more to give.
void end_those_over(pool::PoolView& next, const PoolReport& report, bool awaits_copier) {
  std::vector<WarmUp> left;
  for (WarmUp& each : next.warm_ups) {
    if (report.warm_up.count() != 0 && (awaits_copier || each.start + report.warm_up > report.now)) {
      left.push_back(std::move(each));
    } else if (report.copying != Copying::off && !each.sources.is_full && each.sources.layout->settings.replicas == 1) {
      awaits_copier = true;
      next.copied_up_to = 0;
    }
  }
  next.warm_ups = std::move(left);
}

// A server that is out may have the only copy of an item.
bool lacks_a_giver(const pool::PoolView& view) {
  if (view.placement.layout->settings.replicas > 1) return has_member_out(view);
  return std::ranges::any_of(view.servers,
                             [&](const auto& each) { return !each.second.is_up && has_lost_rank(view, each.first); });
}

// The copier fills followers from primaries. So if a primary had yet to be filled itself, a follower may have more.
// Those that joined last have all now, and so go first in another run.
std::set<ServerId> servers_to_promote(const pool::PoolView& view) {
  std::map<pool::Ordinal, std::set<ServerId>> unfilled;
  bool has_junior_source = false;
  for (const ServerId id : serving(view)) {
    if (view.servers.at(id).joined <= view.copied_up_to) continue;
    unfilled[view.servers.at(id).joined].insert(id);
    has_junior_source = has_junior_source || has_lost_rank(view, id);
  }
  const bool has_unfilled_senior = view.placement.layout->settings.replicas > 1 && unfilled.size() > 1;
  return has_junior_source || has_unfilled_senior ? unfilled.rbegin()->second : std::set<ServerId>();
}

// Whether every key keeps a replica that has its item, though the servers that leave in this step give nothing.
bool keeps_a_replica(const pool::PoolView& last, const pool::PoolView& next) {
  const std::set<ServerId> before = serving(last);
  const std::set<ServerId> after = serving_in(last, next.placement);
  const size_t leaving = std::ranges::count_if(before, [&](ServerId id) { return !after.contains(id); });
  return !has_copies_due(last) && !has_member_out(last) && last.warm_ups.empty() &&
         leaving < std::min(before.size(), last.placement.layout->settings.replicas);
}

bool has_restarted_empty(const pool::PoolView& last, ServerId id, const ServerReport& server) {
  return last.servers.contains(id) && last.servers.at(id).process.is_other_than(server.process) && server.abilities &&
         !server.abilities->keeps_items_through_restart;
}

// A drained server that comes back empty from an outage has nothing to give, and nothing is to wait for it.
void drop_emptied_sources(std::vector<WarmUp>& warm_ups, const pool::PoolView& last, const PoolReport& report) {
  for (const ServerId id : report.members) {
    const ServerReport& server = report.servers.at(id);
    if (server.state != State::drained || !has_restarted_empty(last, id, server)) continue;
    // Another proxy may have met this process long ago, and have filled it.
    const pool::ServerView& before = last.servers.at(id);
    if (before.is_up || before.is_proxy || !before.ranked_process.is_other_than(server.process)) continue;
    for (WarmUp& warm_up : warm_ups) std::ranges::replace(warm_up.sources.servers, id, ServerId::none);
  }
}

// With no warm-up, a drained server leaves in one step. A proxy in its place holds no items itself.
bool leaves_with_its_items(const pool::PoolView& last, const PoolReport& report, ServerId id,
                           const pool::PoolView& next) {
  if (report.warm_up.count() != 0 || !report.may_warm_up || !serving(last).contains(id) || last.servers.at(id).is_proxy)
    return false;
  const bool has_same_members =
      next.placement.servers == last.placement.servers && next.placement.has_layout(*last.placement.layout);
  return !has_same_members || !keeps_a_replica(last, next);
}

// It gives nothing then, and may only be frozen or cut off.
bool leaves_while_out(const PoolReport& report, ServerId id) {
  const std::optional<Abilities>& abilities = report.servers.at(id).abilities;
  return report.were_out.contains(id) && report.were_out.size() >= report.layout->settings.replicas &&
         !(abilities && abilities->is_proxy);
}

void note_those_left(const pool::PoolView& last, const PoolReport& report, bool is_complete, pool::PoolView& next) {
  const bool has_run = report.copying == Copying::done || report.copying == Copying::given_up;
  // With replicas, the others can give what it could not, unless all that had a key are left.
  const bool have_others_given = is_complete && last.left_behind.size() < report.layout->settings.replicas;
  for (const ServerId id : report.members) {
    const ServerReport& server = report.servers.at(id);
    if (server.state != State::drained || has_restarted_empty(last, id, server)) continue;
    const auto is_source = [id](const WarmUp& each) { return std::ranges::count(each.sources.servers, id) != 0; };
    const bool was_source = std::ranges::any_of(last.warm_ups, is_source);
    const bool has_given = is_complete || (was_source && has_run && !report.failed_givers.contains(server.identity) &&
                                           !has_lost_rank(last, id));
    const bool keeps_items =
        was_source ? !has_given : leaves_with_its_items(last, report, id, next) || leaves_while_out(report, id);
    const bool is_left = keeps_items && std::ranges::none_of(next.warm_ups, is_source);
    if (is_left || (last.left_behind.contains(server.identity) && !have_others_given))
      next.left_behind.insert(server.identity);
  }
}

}  // namespace

std::set<ServerId> update_warm_ups(const pool::PoolView& last, const PoolReport& report, pool::PoolView& next) {
  std::set<ServerId> promoted = servers_to_promote(last);
  // A new owner comes after the sources whatever its rank, so its promotion waits for their end.
  const bool may_promote =
      last.warm_ups.empty() || std::ranges::any_of(serving(last), [&](ServerId id) { return has_lost_rank(last, id); });
  const bool is_done = report.copying == Copying::done && !lacks_a_giver(last) && (promoted.empty() || may_promote);
  next.copied_up_to = is_done && promoted.empty() ? last_ordinal(last) : last.copied_up_to;
  if (!is_done || last.placement != next.placement) promoted.clear();
  if (report.has_met_other_file) next.copied_up_to = 0;
  const bool is_complete = next.copied_up_to >= last_ordinal(last);
  // Otherwise the sources have missed the writes that were routed to another pool.
  if (!report.distrusts_all && !report.keys->gains_over(*last.keys)) {
    next.warm_ups = last.warm_ups;
    if (report.may_warm_up && moves_keys(last.placement, next.placement, report))
      begin(next.warm_ups, last, report.now);
    for (WarmUp& each : next.warm_ups) each.start = std::max(each.start, report.relied_on_at);
    end_those_over(next, report, (is_done || report.copying == Copying::working) && !is_complete);
    drop_unsure_sources(next.warm_ups, report);
    drop_emptied_sources(next.warm_ups, last, report);
  }
  note_those_left(last, report, is_complete, next);
  return promoted;
}

}  // namespace ketamux::control

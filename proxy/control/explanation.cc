#include "proxy/control/explanation.h"

#include "proxy/control/notices/peers.h"
#include "proxy/freshness/trust.h"
#include "proxy/pool/view/places.h"
#include "proxy/protocol/placeholder.h"

namespace ketamux::control {
namespace {

using backend::Call;
using freshness::Trust;
using pool::Place;
using HiddenBy = PlaceReport::HiddenBy;
using Kind = freshness::Journal::Standing::Kind;

struct Visit {
  std::shared_ptr<Monitor> monitor;
  freshness::Evidence evidence;
  Call look;
  Trust trust = judge(evidence);  // now, since the cleared keys may be gone by the time of the reply
};

PlaceReport::Role role_of(const Place& place, const pool::PoolView& view, std::string_view key) {
  if (!place.is_owner) return PlaceReport::Role::source;
  const pool::Placement& placement = view.placement;
  const ring::Owners homes = placement.layout->ring.owners(key);
  if (std::ranges::none_of(homes, [&](size_t home) { return placement.servers[home] == place.server; }))
    return PlaceReport::Role::stand_in;
  return placement.servers[homes[0]] == place.server ? PlaceReport::Role::owner : PlaceReport::Role::replica;
}

HiddenBy hidden_by(const Visit& visit, const PlaceReport& finding, uint64_t cas) {
  if (finding.standing != Kind::current) return finding.standing == Kind::stale ? HiddenBy::journal : HiddenBy::doubt;
  if (!finding.is_asked) return HiddenBy::out_of_service;
  if (visit.evidence.floor.is_contested()) return HiddenBy::contest;
  const bool is_leftover = visit.trust != Trust::whole && judge(visit.evidence, cas) == Trust::leftover;
  return is_leftover ? HiddenBy::floor : HiddenBy::none;
}

base::Task<> take_look(Pools& /*for its memory*/, const Visit& visit, std::string_view key, PlaceReport& finding) {
  ControlConnection& connection = visit.monitor->connection();
  if (!visit.look) {
    finding.error = visit.monitor->last_error().empty() ? "it has not answered yet" : visit.monitor->last_error();
    co_return;
  }
  co_await visit.look.wait();
  if (!visit.look->is_accepted()) {
    finding.error = connection.fault_behind(visit.look->cause()).text();
    co_return;
  }
  const protocol::Reply& reply = visit.look->reply;
  finding.is_held = !reply.is_miss();
  if (reply.is_miss()) co_return;
  finding.size = protocol::parse_digits(reply.flag('s').value_or("")).value_or(0);
  if (const auto left = protocol::parse_i32(reply.flag('t').value_or("")); left != -1) finding.ttl = left;
  finding.hidden_by = hidden_by(visit, finding, reply.cas());
  // No command shows an item's size without taking this token, so it is put back.
  const auto& abilities = visit.monitor->abilities();
  const uint64_t token = abilities && abilities->version.compares_on_delete() ? reply.cas() : 0;
  if (reply.flag('W')) connection.call(protocol::reopen_command, key, token);
  if (finding.size + protocol::kCrlf.size() != sizeof(protocol::PlaceholderBody) || reply.flag('X')) co_return;
  const Call value = connection.call(protocol::peek_command, key, true);
  co_await value.wait();
  if (value->is_hit() && is_placeholder(value->reply, key)) finding.hidden_by = HiddenBy::placeholder;
}

// The figures of the last poll may be seconds old, so they are read again.
base::Task<> look_for_losses(Pools& pools, Monitor& monitor, net::Time written, PlaceReport& finding) {
  constexpr std::chrono::hours kRecent(1);
  co_await monitor.poll_figures();
  const stats::Losses losses = monitor.server()->own_figures.losses();
  const net::Time now = pools.loop().now();
  const auto within = [&](const std::optional<stats::Losses::Span>& span) -> std::optional<std::chrono::seconds> {
    if (!span || span->before < written || now - span->after > kRecent) return std::nullopt;
    return std::chrono::floor<std::chrono::seconds>(now - span->after) + std::chrono::seconds(1);
  };
  const std::optional<Abilities>& abilities = monitor.abilities();
  if (!abilities) co_return;
  if (!abilities->is_proxy && !abilities->keeps_items_through_restart) finding.started_within = within(losses.start);
  if (abilities->can_flush) finding.flushed_within = within(losses.flush);  // memcached counts a refused one too
  finding.evicted_within = within(losses.eviction);
}

WriteReport report_of(const stats::NotedWrite& write, net::Time now) {
  const auto age = std::chrono::floor<std::chrono::seconds>(std::max(now - write.time, net::Duration()));
  WriteReport report{write.kind, age, std::nullopt, write.exptime > protocol::kLongestDelay};
  const int64_t start = report.gave_a_date ? std::time(nullptr) - age.count() : 0;
  if (write.exptime != 0) report.lifetime = std::chrono::seconds(std::max<int64_t>(write.exptime - start, 0));
  return report;
}

stats::Miss cause_at(const PlaceReport& place, bool has_replicas) {
  if (place.is_asked && place.standing != Kind::current)
    return place.standing == Kind::stale ? stats::Miss::journal : stats::Miss::in_doubt;
  if (place.hidden_by == HiddenBy::floor) return stats::Miss::floor;
  const bool is_out = place.state == State::down || place.state == State::recovering || !place.is_held;
  return is_out && !has_replicas && place.role != PlaceReport::Role::source ? stats::Miss::backend_down
                                                                            : stats::Miss::absent;
}

void conclude(Explanation& explanation, bool has_replicas) {
  bool has_answer = false;
  for (size_t i = 0; i < explanation.places.size(); ++i) {
    const PlaceReport& place = explanation.places[i];
    if (place.serves() && !explanation.holder) explanation.holder = i;
    has_answer = has_answer || (place.is_asked && place.is_held.has_value());
    explanation.cause = std::max(explanation.cause, cause_at(place, has_replicas));
  }
  if (!has_answer) explanation.cause = std::max(explanation.cause, stats::Miss::backend_down);
  if (explanation.is_disputed) explanation.cause = stats::Miss::contested;
  if (explanation.has_lease || !has_answer) return;
  explanation.holder.reset();
  explanation.cause = stats::Miss::proxy;
}

}  // namespace

base::Task<Explanation> explain(Pools& pools, const stats::NotedWrites& writes, const PoolControl* pool,
                                std::string key) {
  Explanation explanation{.key = key, .cause = pool == nullptr ? stats::Miss::proxy : stats::Miss::absent};
  if (pool == nullptr) co_return explanation;
  const std::shared_ptr<const pool::PoolView> view = pool->view();
  const conf::Pool& settings = pool->servers().settings();
  const bool has_replicas = settings.ring.replicas > 1;
  const std::optional<stats::NotedWrite> write = writes.last_of(settings.name, key);
  if (write) explanation.last_write = report_of(*write, pools.loop().now());
  explanation.pool = settings.name;
  explanation.rehashes = settings.on_failure == conf::OnFailure::rehash;
  explanation.has_lease = pool->notices()->keeper.is_serving();
  explanation.is_disputed = places_of(*view, key).is_disputed;
  explanation.disputed_by = peers_of(*view, pool->notices()->keeper, pool->notices()->maker, key);
  if (settings.near_cache && settings.near_cache->covers(key)) explanation.near_ttl = settings.near_cache->ttl;

  std::vector<Visit> visits;
  const auto visit = [&](const Place& place, PlaceReport::Role role) {
    const pool::ServerView& server = view->servers.at(place.server);
    Monitor& monitor = *pools.monitor(place.server);
    const freshness::Journal::Standing standing = monitor.server()->journal.standing_of(key, UINT64_MAX);
    const bool answers = monitor.server()->answers_probes;
    visits.push_back({monitor.shared_from_this(),
                      {key, static_cast<uint64_t>(place.server), place.floor, standing, pools.cleared_keys(),
                       monitor.server()->renumberings},
                      answers ? monitor.connection().call(protocol::peek_command, key, false) : Call()});
    explanation.places.push_back(
        {.backend = server.name,
         .address = server.address.text(),
         .role = role,
         .state = server.state,
         .is_asked = role != PlaceReport::Role::home && server.is_up && !monitor.server()->is_unreachable,
         .standing = standing.kind});
  };
  {
    const pool::Places places = places_of(*view, key);
    for (const Place* const place : pool::order_of_reading(places.all)) visit(*place, role_of(*place, *view, key));
    for (const pool::ServerId home : places.other_homes) visit({.server = home}, PlaceReport::Role::home);
  }
  for (size_t i = 0; i < visits.size(); ++i) co_await take_look(pools, visits[i], key, explanation.places[i]);
  conclude(explanation, has_replicas);
  const net::Time written = write ? write->time : net::Time::min();
  for (size_t i = 0; i < visits.size() && !explanation.holder; ++i) {
    PlaceReport& place = explanation.places[i];
    if (place.is_held == false) co_await look_for_losses(pools, *visits[i].monitor, written, place);
  }
  co_return explanation;
}

}  // namespace ketamux::control

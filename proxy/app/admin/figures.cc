#include "proxy/app/admin/figures.h"

#include "conf/credentials.h"
#include "proxy/app/admin/watch.h"
#include "proxy/base/log.h"
#include "proxy/control/discovery/discoverer.h"
#include "proxy/fleet/member.h"

namespace ketamux::admin {
namespace {

template <typename Name, typename Total>
std::vector<Figure> read_table(Total total) {
  std::vector<Figure> figures;
  figures.reserve(describe(Name{}).size());
  for (const stats::Description& description : describe(Name{})) {
    figures.push_back({description, static_cast<double>(total(static_cast<Name>(figures.size())))});
  }
  return figures;
}

Figure counter(std::string_view name, std::string_view help, auto value) {
  return {{name, help}, static_cast<double>(value)};
}
Figure gauge(std::string_view name, std::string_view help, auto value) {
  return {{name, help, true}, static_cast<double>(value)};
}

int64_t whole_seconds(net::Duration span) { return std::chrono::ceil<std::chrono::seconds>(span).count(); }

std::vector<Figure> shown_of(const stats::ServerFigures& figures) {
  std::vector<Figure> shown;
  for (size_t i = 0; i < figures.values.size(); ++i) {
    const auto& [description, uses] = stats::kServerFields[i];
    if ((uses & stats::ServerField::shown) != 0) shown.push_back({description, static_cast<double>(figures.values[i])});
  }
  const auto age = std::chrono::floor<std::chrono::seconds>(std::chrono::steady_clock::now() - figures.read_at);
  shown.push_back(gauge("age_seconds", "Time since it gave these figures", age.count()));
  return shown;
}

BackendFigures gather_backend(const control::BackendStatus& status) {
  const pool::Server& server = *status.server;
  BackendFigures backend{
      status.backend.name,
      status.backend.address.text(),
      status.backend.zone,
      status.state,
      status.last_error,
      status.abilities ? status.abilities->version_text : "",
      status.fallbacks,
      read_table<stats::Backend>([&](auto name) { return server.total(&BackendCounters::counters, name); }),
      read_table<Failure>([&](auto name) { return server.total(&BackendCounters::failures, name); })};
  const auto journal = server.journal.summary();
  backend.figures.insert(
      backend.figures.end(),
      {
          gauge("weight", "Its configured weight", status.backend.weight),
          counter("ejections", "Times that it went down", status.ejections),
          counter("restarts", "Times that it was found to have restarted", status.restarts),
          gauge("refill_seconds_left", "Until reads no longer copy to it from the other replicas",
                whole_seconds(status.refill_left)),
          gauge("journal_keys", "Keys whose writes it has missed, and which it has yet to delete", journal.keys),
          counter("journal_overflows", "Times that it missed too many writes, so that all its items counted as absent",
                  journal.overflows),
          gauge("spare", "1 if it owns keys only while others are down", status.backend.is_spare),
          gauge("answers", "1 if it answered its last probe", server.answers_probes.load()),
          gauge("safe_to_stop", "1 if it is drained, and stopping it loses no item in any pool",
                status.why_needed.empty()),
      });
  const auto latency = [&](auto name) {
    return server.total(&BackendCounters::latency, static_cast<stats::Latency>(name));
  };
  for (size_t i = 0; i < stats::kLatencyBuckets; ++i) backend.latency[i] = latency(i);
  backend.latency_sum_seconds = static_cast<double>(latency(stats::Latency::sum_of_microseconds)) / 1e6;
  backend.last_error_time = status.last_error_time;
  backend.last_restart_time = status.last_restart_time;
  backend.why_needed = status.why_needed;
  backend.refusals =
      read_table<stats::Refusal>([&](auto name) { return server.total(&BackendCounters::refusals, name); });
  if (const auto figures = server.own_figures.get()) backend.own_figures = shown_of(*figures);
  return backend;
}

void add_backlog(const freshness::Backlog::Summary& backlog, net::Time now, PoolFigures& pool) {
  const std::chrono::duration<double> age = now - std::min(now, backlog.since.value_or(now));
  pool.backlog_trouble = backlog.trouble;
  pool.figures.insert(
      pool.figures.end(),
      {
          gauge("backlog_keys", "Keys whose writes or deletes this far pool has yet to get", backlog.keys),
          gauge("backlog_age_seconds", "How long the oldest key of its backlog has waited", age.count()),
          gauge("backlog_needs_flush", "1 if keys of its backlog were lost, and it has yet to be flushed",
                backlog.needs_flush),
          counter("backlog_losses", "Times that its backlog overflowed, or ended with a proxy", backlog.losses),
          counter("forwarded_writes", "Writes and deletes that it has got as a far pool", backlog.delivered),
          counter("forwarding_failures", "Failed attempts to give it a write or delete as a far pool",
                  backlog.failures),
      });
}

PoolFigures gather_pool(const control::PoolControl& source, const control::Pools& pools) {
  const control::PoolStatus status = source.status(pools.all());
  const control::MoveStatus& move = status.move;
  const auto running = std::ranges::count_if(status.peers, [](const auto& peer) { return peer.state != "stopped"; });
  PoolFigures pool{
      status.name,
      status.shares,
      {
          gauge("replicas", "Copies of each key", status.replicas),
          gauge("warm_up_seconds_left", "At least until no earlier owner is asked for a key any more",
                whole_seconds(status.warm_up_left)),
          gauge("warm_up_copies", "Items copied since the latest running warm-up began", status.warm_up_copies),
          gauge("is_moving", "1 while the copier has idle items to copy", move.is_moving),
          gauge("move_items", "Items that the copiers of all proxies have copied in the latest move", move.items),
          gauge("move_bytes", "Bytes copied in the latest move", move.bytes),
          gauge("move_items_checked", "Items that the copiers have looked at in the running move", move.items_checked),
          gauge("move_items_left", "Items that the copiers have yet to look at, as an estimate", move.items_left),
          gauge("move_bytes_left", "Bytes that the copiers have yet to look at, as an estimate", move.bytes_left),
          gauge("move_seconds_left", "Until the move ends, as an estimate", std::ceil(move.seconds_left)),
          gauge("move_backends_left", "Backends that have yet to give their items", move.servers_left),
          gauge("move_backends_failed", "Backends whose idle items the latest move has left behind",
                move.left_behind.size()),
          gauge("has_all_copies", "1 while all backends are up and every key has as many copies as `replicas` asks",
                status.has_all_copies),
          gauge("has_other_proxies", "1 if other proxies use its backends", running != 0),
          gauge("other_proxies", "Other proxies that use its backends", running),
          gauge("disagreeing_proxies", "Other proxies that put some keys elsewhere",
                std::ranges::count_if(status.peers, [](const auto& peer) { return peer.contested_share > 0; })),
          gauge("contested_share", "The part of its keys that cannot be cached because proxies disagree, from 0 to 1",
                status.contested_share),
          gauge("is_settling", "1 in the moments after a change of the ring in which some keys are contested",
                status.is_settling),
          gauge("has_lease", "1 while it has read the other proxies' notices lately enough to serve", status.has_lease),
      }};
  pool.peers = status.peers;
  pool.move = move;
  if (source.servers().settings().access.forwards)
    add_backlog(source.state().backlog.summary(), pools.loop().now(), pool);
  for (const control::BackendStatus& backend : status.backends) pool.backends.push_back(gather_backend(backend));
  for (const control::BackendStatus& backend : status.leaving) pool.leaving.push_back(gather_backend(backend));
  if (const std::optional<conf::Mirror>& mirror = source.servers().settings().mirror) {
    pool.mirror = mirror->pool;
    pool.mirror_figures =
        read_table<stats::Mirror>([&](auto name) { return source.state().mirror_counters.total(name); });
    for (const auto name : {stats::Mirror::microseconds, stats::Mirror::main_microseconds})
      pool.mirror_figures[static_cast<size_t>(name)].value /= 1e6;
  }
  return pool;
}

}  // namespace

Figures gather(const Sources& sources, const Watch& watch) {
  const stats::ProxyStats& stats = sources.stats;
  Figures all{read_table<stats::Proxy>([&](auto name) { return stats.counters.total(name); }),
              read_table<stats::Command>([&](auto name) { return stats.commands.total(name); }),
              read_table<stats::Miss>([&](auto name) { return stats.misses.total(name); }), stats.prefixes.all()};
  all.clock = std::chrono::steady_clock::now().time_since_epoch();
  double commands = 0;
  for (const Figure& command : all.commands) commands += command.value;
  all.proxy.insert(
      all.proxy.begin(),
      {
          gauge("uptime_seconds", "Time since the start", stats.uptime_seconds()),
          counter("requests", "Commands from clients, of all kinds", commands),
          gauge("threads", "Worker threads", stats.threads),
          gauge("clients", "Client connections open now", stats.clients.load()),
          gauge("buffered_bytes", "Memory of requests and replies, to within 512 KiB a thread",
                sources.memory.used.load()),
          gauge("memory_limit_bytes", "limits.memory", sources.pools.config().limits.memory),
          counter("reloads", "Reloads that were applied", sources.reloads.successes),
          counter("reload_failures", "Reloads that were refused", sources.reloads.failures),
          gauge("last_reload_failed", "1 if the latest reload was refused", !sources.reloads.error.empty()),
          counter("dropped_log_lines", "Lines of the log that were lost because stderr did not take them",
                  log::dropped_lines()),
      });
  if (const auto expiry = conf::first_expiry(sources.pools.config())) {
    all.proxy.push_back(gauge("certificate_seconds_left", "Until the first of the certificates that it shows expires",
                              *expiry - std::time(nullptr)));
  }
  if (sources.pools.config().has_discoveries())
    all.proxy.push_back(gauge("failing_discoveries", "Entries with `discover` whose last lookup failed",
                              sources.discoverer.failing_entries()));
  if (const fleet::Member* const member = sources.member) {
    all.fleet_trouble = member->trouble();
    all.proxy.insert(
        all.proxy.end(),
        {
            gauge("fleet_view", "The number of the fleet's view that this member follows", member->view_number()),
            gauge("fleet_serving", "1 while every pool of this member has its lease", member->is_serving()),
            gauge("fleet_has_lease", "1 while the fleet's store renews this member's lease", member->has_lease()),
            gauge("fleet_is_refused", "1 while the fleet's store answers this member, and refuses its changes",
                  member->is_refused()),
            gauge("fleet_file_is_behind", "1 if this member's file asks for another layout than the fleet's",
                  member->is_file_behind()),
        });
  }
  for (const auto& pool : sources.pools.all()) all.pools.push_back(gather_pool(*pool, sources.pools));
  if (const std::optional<conf::Tenants>& tenants = sources.pools.config().tenants) {
    for (const auto& entry : *tenants) sources.stats.accounts.of(entry.first, true);
    for (const auto& entry : stats.accounts.all()) {
      std::vector<Figure>& figures = all.users[entry.first] =
          read_table<stats::User>([&](auto name) { return entry.second->counters.total(name); });
      figures.push_back(gauge("clients", "Its connections that are open now", entry.second->clients.load()));
    }
  }
  all.config = sources.pools.view().config;
  all.reload_error = sources.reloads.error;
  all.events = sources.events.recent();
  all.recent = watch.recent();
  all.lost_proxies = watch.lost_proxies();
  return all;
}

void add_shares(Figures& figures) {
  const auto add = [](BackendFigures& backend, double share) {
    backend.figures.push_back(gauge("share", "Its part of the ring in use, from 0 to 1", share));
  };
  for (PoolFigures& pool : figures.pools) {
    for (size_t i = 0; i < pool.backends.size(); ++i) add(pool.backends[i], pool.shares->get()[i]);
    for (BackendFigures& backend : pool.leaving) add(backend, 0);
  }
}

}  // namespace ketamux::admin

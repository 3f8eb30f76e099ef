#include "proxy/frontend/stats_report.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <climits>
#include <ctime>

#include "proxy/protocol/answers.h"

namespace ketamux::frontend {
namespace {

using stats::Proxy;

constexpr auto kCounters = std::to_array<std::pair<std::string_view, Proxy>>({
    {"total_connections", Proxy::connections},
    {"rejected_connections", Proxy::refused_clients},
    {"cmd_get", Proxy::gets},
    {"cmd_set", Proxy::sets},
    {"cmd_flush", Proxy::flushes},
    {"get_hits", Proxy::get_hits},
    {"get_misses", Proxy::get_misses},
    {"bytes_read", Proxy::bytes_read},
    {"bytes_written", Proxy::bytes_written},
    {"store_too_large", Proxy::refused_values},
});

std::string stat(std::string_view name, const auto& value) { return fmt::format("STAT {} {}\r\n", name, value); }

std::string seconds(const timeval& time) { return fmt::format("{}.{:06}", time.tv_sec, time.tv_usec); }

std::string general(const stats::ProxyStats& stats) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::string report = stat("pid", getpid()) + stat("uptime", stats.uptime_seconds()) + stat("time", time(nullptr)) +
                       stat("version", protocol::kWireVersion) + stat("ketamux_version", stats::kRelease) +
                       stat("pointer_size", sizeof(void*) * CHAR_BIT) + stat("rusage_user", seconds(usage.ru_utime)) +
                       stat("rusage_system", seconds(usage.ru_stime)) + stat("threads", stats.threads) +
                       stat("curr_connections", stats.clients.load());
  for (const auto& [name, counter] : kCounters) {
    const uint64_t at_reset = stats.at_reset[static_cast<size_t>(counter)];
    report += stat(name, stats.counters.total(counter) - at_reset);
  }
  return report;
}

// What a server holds counts only while it answers. Its counters stay in, so that the sums do not fall.
std::string sums_of(const std::vector<const pool::Server*>& servers) {
  stats::ServerFigures sums;
  for (const pool::Server* const server : servers) {
    const std::optional<stats::ServerFigures> figures = server->own_figures.get();
    for (size_t i = 0; figures && i < sums.values.size(); ++i) {
      if (server->answers_probes || !stats::kServerFields[i].description.is_gauge) sums.values[i] += figures->values[i];
    }
  }
  std::string report = stat("accepting_conns", 1);
  for (size_t i = 0; i < sums.values.size(); ++i) {
    const auto& [description, uses] = stats::kServerFields[i];
    if ((uses & stats::ServerField::summed) != 0) report += stat(description.name, sums.values[i]);
  }
  return report;
}

std::string settings(const conf::Config& config, bool allows_flush) {
  return stat("tcpport", config.listen.empty() ? 0 : config.listen.front().port) + stat("num_threads", config.threads) +
         stat("item_size_max", config.limits.largest_value()) + stat("maxconns", config.limits.clients) +
         stat("flush_enabled", allows_flush ? "yes" : "no");
}

}  // namespace

std::string answer_stats(std::string_view topic, stats::ProxyStats& stats, const filters::Router& router,
                         const filters::Listener& listener, bool allows_flush) {
  if (topic.empty()) return (general(stats) + sums_of(router.servers_behind(listener))).append(protocol::answer::kEnd);
  if (topic != "reset") return settings(router.config(), allows_flush).append(protocol::answer::kEnd);
  for (const auto& [name, counter] : kCounters) {
    stats.at_reset[static_cast<size_t>(counter)] = stats.counters.total(counter);
  }
  return "RESET\r\n";
}

}  // namespace ketamux::frontend

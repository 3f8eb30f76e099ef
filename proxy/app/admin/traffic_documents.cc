// The documents that name keys or clients.
#include "proxy/app/admin/documents.h"

namespace ketamux::admin {
namespace {

constexpr size_t kHotKeysShown = 20;

double seconds_in(auto span) { return std::chrono::duration<double>(span).count(); }

Json describe_request(const stats::RequestRecord& record, const control::Pools& pools) {
  const control::Monitor* const server = pools.monitor(pool::ServerId{record.server});
  const stats::RequestOutcome& outcome = record.outcome;
  return {{"time", seconds_in(std::chrono::floor<std::chrono::milliseconds>(record.time.time_since_epoch()))},
          {"client", record.client},
          {"command", record.command},
          {"key", as_text(record.key)},
          {"pool", text_or_null(record.pool)},
          {"backend", server == nullptr ? Json() : Json(as_text(server->backend().name))},
          {"result", outcome.result},
          {"cause", outcome.miss ? Json(name_of(*outcome.miss)) : Json()},
          {"bytes", outcome.bytes},
          {"seconds", seconds_in(std::chrono::floor<std::chrono::microseconds>(outcome.wait))}};
}

}  // namespace

std::string hot_keys_json(const Sources& sources, bool by_bytes) {
  using Rate = stats::HotKeys::Rate;
  const auto by = by_bytes ? &Rate::bytes_per_second : &Rate::per_second;
  Json keys = Json::array();
  for (const Rate& rate : sources.stats.hot_keys.top(kHotKeysShown, by, std::chrono::steady_clock::now())) {
    keys.push_back(location_of(sources.pools.find(rate.pool), rate.key));
    keys.back()["rate"] = rate.per_second;
    keys.back()["bytes_per_second"] = rate.bytes_per_second;
  }
  return dump({{"keys", keys}});
}

std::string prefixes_json(const stats::Prefixes::List& list) {
  const auto ratio = [](double part, uint64_t whole) {
    return whole == 0 ? Json() : Json(part / static_cast<double>(whole));
  };
  Json prefixes = Json::array();
  for (const auto& [prefix, totals, p99_seconds] : list) {
    prefixes.push_back({{"prefix", as_text(prefix)},
                        {"requests", totals.requests},
                        {"hits", totals.hits},
                        {"misses", totals.misses},
                        {"errors", totals.errors},
                        {"bytes", totals.bytes},
                        {"hit_ratio", ratio(static_cast<double>(totals.hits), totals.hits + totals.misses)},
                        {"mean_seconds", ratio(totals.seconds, totals.requests)},
                        {"p99_seconds", p99_seconds}});
  }
  return dump({{"prefixes", prefixes}});
}

std::string slow_requests_json(const Sources& sources) {
  Json requests = Json::array();
  for (const stats::RequestRecord& each : sources.stats.slow_requests.newest_first())
    requests.push_back(describe_request(each, sources.pools));
  return dump({{"threshold_seconds", seconds_in(sources.pools.config().slow_request)}, {"requests", requests}});
}

std::string tap_lines(const stats::Taps::Batch& batch, const control::Pools& pools) {
  std::string lines;
  for (const stats::RequestRecord& each : batch.records) lines += describe_request(each, pools).dump() + '\n';
  if (batch.lost != 0) lines += Json{{"lost", batch.lost}}.dump() + '\n';
  return lines;
}

std::string clients_json(size_t count, std::vector<stats::ClientFigures> busiest) {
  std::ranges::stable_sort(busiest, std::greater(),
                           [](const auto& client) { return std::pair(client.rate, client.requests); });
  busiest.resize(std::min(busiest.size(), stats::kClientsShown));
  Json clients = Json::array();
  for (const stats::ClientFigures& client : busiest) {
    clients.push_back({{"address", client.address},
                       {"listener", as_text(client.listener)},
                       {"age_seconds", static_cast<uint64_t>(client.age_seconds)},
                       {"requests", client.requests},
                       {"bytes_read", client.bytes_read},
                       {"bytes_written", client.bytes_written},
                       {"rate", client.rate},
                       {"bytes_per_second", client.bytes_per_second}});
  }
  return dump({{"count", count}, {"clients", clients}});
}

std::string audit_json(const stats::Audit& audit) {
  Json entries = Json::array();
  for (const auto& [time, who, what] : audit.newest_first())
    entries.push_back({{"time", time}, {"who", as_text(who)}, {"what", as_text(what)}});
  return dump({{"entries", entries}});
}

}  // namespace ketamux::admin

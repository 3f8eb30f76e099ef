#include "conf/changes.h"
#include "proxy/app/admin/documents.h"
#include "proxy/app/admin/findings.h"
#include "proxy/app/admin/watch.h"
#include "proxy/base/log.h"
#include "proxy/control/announcements.h"
#include "proxy/fleet/status.h"
#include "proxy/pool/view/places.h"

namespace ketamux::admin {
namespace {

Json texts_of(const std::vector<std::string>& names) {
  Json texts = Json::array();
  for (const std::string& name : names) texts.push_back(as_text(name));
  return texts;
}

void add_figures(const std::vector<Figure>& figures, Json& object) {
  for (const auto& [description, value] : figures) {
    const auto whole = static_cast<uint64_t>(value);
    object[std::string(description.name)] = static_cast<double>(whole) == value ? Json(whole) : Json(value);
  }
}

Json describe_backend(const BackendFigures& figures) {
  Json backend{{"name", as_text(figures.name)},
               {"address", as_text(figures.address)},
               {"zone", text_or_null(figures.zone)},
               {"state", control::name_of(figures.state)},
               {"last_error", text_or_null(figures.last_error)},
               {"last_error_time", figures.last_error.empty() ? Json() : Json(figures.last_error_time)},
               {"last_restart_time", figures.last_restart_time == 0 ? Json() : Json(figures.last_restart_time)},
               {"version", text_or_null(figures.version)},
               {"why_needed", text_or_null(figures.why_needed)},
               {"fallbacks", Json::array()}};
  for (const auto& [cause, remedy] : figures.fallbacks)
    backend["fallbacks"].push_back({{"cause", cause}, {"remedy", remedy}});
  add_figures(figures.figures, backend);
  add_figures(figures.failures, backend["failures"]);
  add_figures(figures.refusals, backend["refusals"]);
  add_figures(figures.own_figures, backend["server"]);
  backend["latency"] = {{"counts", figures.latency}, {"sum_seconds", figures.latency_sum_seconds}};
  return backend;
}

Json describe_pool(const PoolFigures& figures) {
  Json pool;
  add_figures(figures.figures, pool);
  pool["mirror"] = figures.mirror.empty() ? Json() : Json{{"pool", as_text(figures.mirror)}};
  add_figures(figures.mirror_figures, pool["mirror"]);
  pool["backlog_trouble"] = text_or_null(figures.backlog_trouble);
  pool["move_waits_for"] = text_or_null(figures.move.obstacle);
  Json& left_behind = pool["move_left_behind"] = Json::object();
  for (const auto& [backend, cause] : figures.move.left_behind) left_behind[as_text(backend)] = as_text(cause);
  Json& backends = pool["backends"];
  for (const BackendFigures& backend : figures.backends) backends[as_text(backend.name)] = describe_backend(backend);
  Json& peers = pool["proxies"] = Json::array();
  for (const control::PeerStatus& peer : figures.peers) {
    peers.push_back({{"name", as_text(peer.name)},
                     {"state", peer.state},
                     {"agrees", peer.contested_share == 0},
                     {"difference", text_or_null(peer.difference)},
                     {"contested_share", peer.contested_share}});
  }
  Json& leaving = pool["leaving"] = Json::array();
  for (const BackendFigures& backend : figures.leaving) leaving.push_back(describe_backend(backend));
  return pool;
}

// The members that have no report.
Json missing_members(const fleet::Status& status, const Watch& watch) {
  Json missing = Json::array();
  const auto add = [&](const std::string& name, const char* state) {
    if (std::ranges::count(status.members, name, &fleet::Report::name) == 0)
      missing.push_back({{"name", as_text(name)}, {"state", state}});
  };
  if (!status.trouble.empty()) return missing;
  for (const std::string& name : watch.members_by_notices()) add(name, "out of touch");
  for (const auto& [name, lost] : watch.lost_proxies()) {
    if (lost.is_member) add(name, "lost");
  }
  return missing;
}

}  // namespace

Json location_of(const control::PoolControl* pool, std::string_view key) {
  std::string hex;
  for (const char byte : key) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  Json found{{"key", as_text(key)},
             {"key_hex", hex},
             {"pool", {}},
             {"backend", {}},
             {"address", {}},
             {"home", {}},
             {"copies", Json::array()},
             {"sources", Json::array()},
             {"contested", false}};
  if (pool == nullptr) return found;
  const pool::Placement& placement = pool->view()->placement;
  const std::vector<conf::Backend>& backends = pool->servers().settings().backends;
  const ring::Owners owners = placement.ring.owners(key);
  found["pool"] = as_text(pool->name());
  found["home"] = as_text(backends[placement.layout->ring.owner(key)].name);
  const pool::Places places = places_of(*pool->view(), key);
  found["contested"] = places.is_disputed;
  for (const pool::Place& place : places.all) {
    const pool::ServerView& server = pool->view()->servers.at(place.server);
    if (!place.is_owner && server.is_up) found["sources"].push_back(as_text(server.name));
  }
  if (owners.empty()) return found;
  found["backend"] = as_text(backends[owners[0]].name);
  found["address"] = as_text(backends[owners[0]].address.text());
  for (const size_t owner : owners) found["copies"].push_back(as_text(backends[owner].name));
  return found;
}

std::string as_text(std::string_view bytes) {
  try {
    Json(bytes).dump();
    return std::string(bytes);
  } catch (const Json::type_error&) {
    return log::printable(bytes);
  }
}

std::string stats_json(const Figures& figures) {
  Json document{{"version", stats::kRelease},
                {"time", std::time(nullptr)},
                {"clock_seconds", figures.clock.count()},
                {"findings", {}},
                {"config_hash", conf::hash_of(*figures.config)},
                {"reload_error", text_or_null(figures.reload_error)},
                {"fleet_trouble", text_or_null(figures.fleet_trouble)}};
  add_figures(figures.proxy, document);
  add_figures(figures.commands, document["commands"]);
  add_figures(figures.misses, document["misses"]);
  add_figures(figures.recent, document["recent"]);
  for (size_t i = 0; i + 1 < stats::kLatencyBuckets; ++i)
    document["latency_bounds_seconds"].push_back(stats::upper_bound_seconds(i));
  for (const PoolFigures& pool : figures.pools) document["pools"][as_text(pool.name)] = describe_pool(pool);
  Json& lost = document["lost_proxies"] = Json::array();
  for (const auto& [name, proxy] : figures.lost_proxies)
    lost.push_back({{"name", as_text(name)}, {"time", proxy.time}});
  Json& users = document["users"] = Json::object();
  for (const auto& [name, own] : figures.users) add_figures(own, users[as_text(name)]);
  Json& events = document["events"] = Json::array();
  for (const auto& [time, level, text] : figures.events) {
    events.push_back(
        {{"time", time}, {"level", level == log::Level::info ? "info" : "warning"}, {"text", as_text(text)}});
  }
  document["findings"] = findings_in_stats(document);
  return dump(document);
}

std::string fleet_json(const fleet::Status& status, const Watch& watch) {
  const auto hash_text = [](uint64_t hash) { return fmt::format("{:016x}", hash); };
  Json document{{"name", as_text(status.name)},
                {"member", as_text(status.member)},
                {"serving", status.is_serving},
                {"trouble", text_or_null(status.trouble)},
                {"view", status.view},
                {"config_hash", hash_text(status.layout)},
                {"leader", text_or_null(status.leader)},
                {"waiting", text_or_null(status.waiting)},
                {"waiting_for", texts_of(status.waiting_for)},
                {"members", Json::array()},
                {"missing", missing_members(status, watch)}};
  for (const fleet::Report& member : status.members) {
    document["members"].push_back({{"name", as_text(member.name)},
                                   {"state", member.view == 0 ? "joining" : "serving"},
                                   {"view", member.view},
                                   {"config_hash", hash_text(member.layout)},
                                   {"file_is_behind", member.layout != status.layout},
                                   {"file_is_outdated", status.is_outdated(member)},
                                   {"reload_error", text_or_null(member.reload_error)},
                                   {"unreachable", texts_of(member.unreachable)}});
  }
  document["findings"] = findings_in_fleet(document);
  return dump(document);
}

}  // namespace ketamux::admin

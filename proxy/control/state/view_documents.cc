#include "proxy/control/state/view_documents.h"

#include <algorithm>

#include "proxy/control/state/envelope.h"
#include "proxy/control/views/placements.h"
#include "proxy/pool/view/places.h"

namespace ketamux::state {
namespace {

using freshness::Floor;
using pool::LayoutPtr;
using pool::Placement;
using pool::PoolView;
using pool::ServerId;
using pool::ServerView;

void expect(bool is_sound) {
  if (!is_sound) throw Unreadable("it is damaged");
}

// Enums are stored as their numbers, so their values may only be added to.
template <typename Enum>
Enum read_enum(const Json& number, Enum last) {
  if (number.get<unsigned>() > static_cast<unsigned>(last)) throw Unreadable("it has a setting of a newer release");
  return number.get<Enum>();
}

Json write_settings(const ring::Settings& ring) {
  return {{"style", ring.style},
          {"distribution", ring.distribution},
          {"hash", ring.hash},
          {"replicas", ring.replicas},
          {"hash_tag", ring.hash_tag ? std::string{ring.hash_tag->open, ring.hash_tag->close} : ""}};
}

ring::Settings read_settings(const Json& document) {
  ring::Settings ring{.distribution = read_enum(document.at("distribution"), ring::Method::furc),
                      .style = read_enum(document.at("style"), ring::Style::mcrouter),
                      .hash = read_enum(document.at("hash"), ring::Hash::murmur64a),
                      .replicas = document.at("replicas")};
  expect(ring.replicas >= 1 && ring.replicas <= ring::kMostReplicas);
  if (const std::string tag = document.at("hash_tag"); tag.size() == 2) ring.hash_tag = {tag[0], tag[1]};
  return ring;
}

Json write_member(const ring::Member& member) {
  Json row{member.name, member.weight, member.label, member.zone};
  if (!member.is_spare && member.aliases.empty()) return row;
  Json& more = row.emplace_back(Json{{"spare", member.is_spare}, {"aliases", Json::array()}});
  for (const auto& [name, weight] : member.aliases) more["aliases"].push_back(Json::array({name, weight}));
  return row;
}

ring::Member read_member(const Json& row) {
  ring::Member member{row.at(0), row.at(1), row.at(2), row.at(3)};
  if (row.size() == 4) return member;
  member.is_spare = row[4].at("spare");
  for (const Json& alias : row[4].at("aliases")) member.aliases.push_back({alias.at(0), alias.at(1)});
  return member;
}

Json ring_document(const ring::Settings& settings, const std::vector<ring::Member>& members) {
  Json document{{"settings", write_settings(settings)}};
  for (const ring::Member& member : members) document["members"].push_back(write_member(member));
  return document;
}

std::pair<ring::Settings, std::vector<ring::Member>> ring_in(const Json& document) {
  std::vector<ring::Member> members;
  for (const Json& row : document.at("members")) members.push_back(read_member(row));
  const auto is_sound = [](const ring::Member& member) { return member.weight != 0; };
  expect(members.size() <= conf::kMaxBackends && std::ranges::all_of(members, is_sound) &&
         !std::ranges::all_of(members, &ring::Member::is_spare));
  return {read_settings(document.at("settings")), std::move(members)};
}

Json write_address(const conf::Address& address) { return Json::array({address.host, address.port}); }
conf::Address read_address(const Json& row) { return {row.at(0), row.at(1)}; }

Json write_backend(const conf::Backend& backend) {
  Json row = Json::array({write_address(backend.address), write_member(backend.as_member())});
  if (backend.is_drained || !backend.origin.empty())
    row.push_back({{"drained", backend.is_drained}, {"origin", backend.origin}, {"host_name", backend.host_name}});
  return row;
}

conf::Backend read_backend(const Json& row) {
  const ring::Member member = read_member(row.at(1));
  const Json more = row.size() > 2 ? row[2] : Json::object();
  return {read_address(row.at(0)),
          member.name,
          member.weight,
          member.label,
          member.zone,
          more.value("drained", false),
          more.value("origin", ""),
          more.value("host_name", ""),
          member.is_spare,
          member.aliases};
}

Json write_process(protocol::ServerProcess process) { return Json::array({process.pid, process.started}); }
protocol::ServerProcess read_process(const Json& row) { return {row.at(0), row.at(1)}; }

Floor read_floor(const Json& row) {
  Floor floor{row.at(0), row.at(1), row.at(2), row.at(3), {row.at(4), false, row.at(5), row.at(6)}};
  if (row.size() > 7) floor.process = read_process(row[7]);
  return floor;
}

Json write_keys(const pool::RoutedKeys& keys) {
  Json rules = Json::array();
  for (const auto& [prefix, is_covered] : keys.rules()) rules.push_back(Json::array({prefix, is_covered}));
  return rules;
}

std::shared_ptr<const pool::RoutedKeys> read_keys(const Json& document) {
  std::vector<pool::RoutedKeys::Rule> rules;
  for (const Json& row : document) rules.push_back({row.at(0), row.at(1)});
  return std::make_shared<pool::RoutedKeys>(std::move(rules));
}

Json write_time(net::Time time, net::Duration offset) { return (time.time_since_epoch() + offset).count(); }
net::Time read_time(const Json& number, net::Duration offset) {
  return net::Time(net::Duration(number.get<int64_t>()) - offset);
}

Json write_server(ServerId id, const ServerView& server, net::Duration offset) {
  Json document{{"id", id},
                {"address", write_address(server.address)},
                {"name", server.name},
                {"state", server.state},
                {"is_up", server.is_up},
                {"last_loss", server.last_loss},
                {"keeps_board", server.keeps_board},
                {"is_proxy", server.is_proxy},
                {"cas_offset", server.identity}};
  if (!server.host_name.empty()) document["host_name"] = server.host_name;
  if (server.endpoint) document["endpoint"] = server.endpoint->text();
  if (server.refilling_since) document["refilling_since"] = write_time(*server.refilling_since, offset);
  if (server.joined != 0 || server.refilling_since) document["joined"] = server.joined;
  if (server.process) document["process"] = write_process(server.process);
  if (server.ranked_process != server.process) document["ranked_process"] = write_process(server.ranked_process);
  if (server.version) document["version"] = server.version->number;
  return document;
}

ServerView read_server(const Json& document, net::Duration offset) {
  ServerView server{.address = read_address(document.at("address")),
                    .name = document.at("name"),
                    .host_name = document.value("host_name", ""),
                    .state = read_enum(document.at("state"), pool::State::drained),
                    .is_up = document.at("is_up"),
                    .last_loss = document.value<uint64_t>("last_loss", 0),
                    .is_proxy = document.at("is_proxy"),
                    .keeps_board = document.value("keeps_board", false),
                    .identity = document.at("cas_offset")};
  if (document.contains("endpoint")) server.endpoint = net::Endpoint::parse(document["endpoint"]);
  if (document.contains("refilling_since")) server.refilling_since = read_time(document["refilling_since"], offset);
  server.joined = document.value<pool::Ordinal>("joined", server.refilling_since ? 1 : 0);
  if (document.contains("process")) server.process = read_process(document["process"]);
  server.ranked_process =
      document.contains("ranked_process") ? read_process(document["ranked_process"]) : server.process;
  if (document.contains("version")) server.version = protocol::ServerVersion{document["version"]};
  return server;
}

// Each distinct layout is written once, and placements give its position. The first is the present one.
class PoolWriter {
 public:
  explicit PoolWriter(net::Duration offset) : offset_(offset) {}

  Json write(const PoolView& view) {
    Json document{{"placement", write_placement(view.placement)},
                  {"keys", write_keys(*view.keys)},
                  {"has_changed_homes", view.has_changed_homes},
                  {"ring_began", view.ring_began},
                  {"copied_up_to", view.copied_up_to},
                  {"left_behind", view.left_behind},
                  {"ring_version", view.ring_version},
                  {"warm_ups", Json::array()}};
    const std::map<ServerId, ServerView> servers(view.servers.begin(), view.servers.end());
    for (const auto& [id, server] : servers) document["servers"].push_back(write_server(id, server, offset_));
    for (const pool::WarmUp& each : view.warm_ups)
      document["warm_ups"].push_back({{"sources", write_placement(each.sources)},
                                      {"start", write_time(each.start, offset_)},
                                      {"ring_began", each.ring_began},
                                      {"ring_ended", each.ring_ended}});
    if (view.first_homes)
      document["first_homes"] = {{"placement", write_placement(view.first_homes->placement)},
                                 {"keys", write_keys(*view.first_homes->keys)}};
    for (const LayoutPtr& layout : layouts_)
      document["rings"].push_back(ring_document(layout->settings, layout->members));
    return document;
  }

 private:
  Json write_placement(const Placement& placement) {
    const size_t ring =
        std::ranges::find_if(layouts_, [&](const LayoutPtr& each) { return placement.has_layout(*each); }) -
        layouts_.begin();
    if (ring == layouts_.size()) layouts_.push_back(placement.layout);
    return {{"ring", ring}, {"servers", placement.servers}, {"live", placement.live}};
  }

  net::Duration offset_;
  std::vector<LayoutPtr> layouts_;
};

Placement read_placement(const Json& document, const std::vector<LayoutPtr>& layouts) {
  const LayoutPtr& layout = layouts.at(document.at("ring").get<size_t>());
  expect(document.at("servers").size() == layout->members.size() &&
         document.at("live").size() == layout->members.size());
  return {layout, document["servers"].get<std::vector<ServerId>>(), document["live"].get<ring::LiveSet>()};
}

pool::Epoch read_epoch(const Json& document, const std::vector<LayoutPtr>& layouts) {
  pool::Epoch then{{read_placement(document.at("placement"), layouts)}, read_keys(document.at("keys"))};
  for (const Json& sources : document.at("sources")) then.rings.push_back(read_placement(sources, layouts));
  for (const Json& row : document.at("floors")) then.floors[row.at(0)] = read_floor(row.at(1));
  return then;
}

std::shared_ptr<const pool::Standing> read_floors(const Json& document, const std::vector<LayoutPtr>& layouts) {
  const auto standing = std::make_shared<pool::Standing>();
  for (const Json& then : document.value("past", Json::array())) standing->epochs.push_back(read_epoch(then, layouts));
  for (const Json& server : document.at("servers")) {
    if (server.contains("floor")) standing->floors_over_all[server.at("id")] = read_floor(server["floor"]);
  }
  return standing;
}

// An earlier ring borrows from the present one.
std::shared_ptr<const PoolView> read_pool(const Json& document, net::Duration offset) {
  std::vector<LayoutPtr> layouts;
  for (const Json& ring : document.at("rings")) {
    auto [settings, members] = ring_in(ring);
    layouts.push_back(layouts.empty() ? std::make_shared<ring::Layout>(settings, std::move(members))
                                      : std::make_shared<ring::Layout>(settings, std::move(members), *layouts.front()));
  }
  const auto view = std::make_shared<PoolView>(
      PoolView{read_placement(document.at("placement"), layouts), read_keys(document.at("keys"))});
  view->has_changed_homes = document.at("has_changed_homes");
  for (const Json& server : document.at("servers")) view->servers[server.at("id")] = read_server(server, offset);
  for (const Json& each : document.at("warm_ups"))
    view->warm_ups.push_back({read_placement(each.at("sources"), layouts), read_time(each.at("start"), offset),
                              each.value<pool::Ordinal>("ring_began", 0), each.value<pool::Ordinal>("ring_ended", 0)});
  view->copied_up_to = document.value<pool::Ordinal>("copied_up_to", 0);
  view->left_behind = document.value("left_behind", view->left_behind);
  view->ring_began = document.value<pool::Ordinal>("ring_began", 0);
  view->ring_version = document.value<uint64_t>("ring_version", 1);
  view->standing = read_floors(document, layouts);
  if (const auto first = document.find("first_homes"); first != document.end())
    view->first_homes = {read_placement(first->at("placement"), layouts), read_keys(first->at("keys"))};

  const auto is_known = [&](ServerId id) { return view->servers.contains(id); };
  expect(std::ranges::all_of(view->placement.servers, is_known) && view->warm_ups.size() <= pool::kMostWarmUps);
  for (const pool::WarmUp& each : view->warm_ups)
    expect(
        std::ranges::all_of(each.sources.servers, [&](ServerId id) { return id == ServerId::none || is_known(id); }));
  control::find_acting_homes(*view);
  return view;
}

}  // namespace

Json write_layout(const conf::Config& config) {
  Json document{{"routes", Json::array()}};
  for (const conf::Route& route : config.routes) {
    Json& row = document["routes"].emplace_back(Json::array({route.prefix, route.pool}));
    if (route.strip != 0 || !route.also.empty()) row.insert(row.end(), {Json(route.strip), Json(route.also)});
  }
  for (const conf::Pool& pool : config.pools) {
    Json& written = document["pools"].emplace_back(Json{{"name", pool.name},
                                                        {"ring", write_settings(pool.ring)},
                                                        {"on_failure", pool.on_failure},
                                                        {"warm_up_ms", pool.warm_up.count()}});
    if (!pool.cache_name.empty()) written["cache_name"] = pool.cache_name;
    written["backends"] = Json::array();
    for (const conf::Backend& each : pool.backends) written["backends"].push_back(write_backend(each));
  }
  return document;
}

conf::Config read_layout(const Json& document) {
  conf::Config config;
  for (const Json& written : document.at("pools")) {
    conf::Pool& pool = config.pools.emplace_back();
    pool.name = written.at("name");
    pool.cache_name = written.value("cache_name", "");
    pool.ring = read_settings(written.at("ring"));
    pool.on_failure = read_enum(written.at("on_failure"), conf::OnFailure::fail);
    pool.warm_up = std::chrono::milliseconds(written.at("warm_up_ms").get<int64_t>());
    for (const Json& row : written.at("backends")) pool.backends.push_back(read_backend(row));
  }
  for (const Json& row : document.at("routes")) {
    conf::Route& route = config.routes.emplace_back(conf::Route{row.at(0), row.at(1)});
    if (row.size() > 2) route = {route.prefix, route.pool, row.at(2), row.at(3)};
    expect(route.pool < config.pools.size() && route.strip <= route.prefix.size());
  }
  return config;
}

uint64_t layout_hash(const conf::Config& config) { return hash_of(write_layout(config)); }

Json write_view(const pool::View& view, net::Duration calendar_offset) {
  Json document{{"layout", write_layout(*view.config)}};
  for (const auto& pool : view.pools) document["pools"].push_back(PoolWriter(calendar_offset).write(*pool));
  return document;
}

pool::View read_view(const Json& document, net::Duration calendar_offset) {
  pool::View view{std::make_shared<conf::Config>(read_layout(document.at("layout")))};
  expect(document.at("pools").size() == view.config->pools.size());
  for (const Json& written : document["pools"]) {
    const size_t backends = view.config->pools[view.pools.size()].backends.size();
    expect(view.pools.emplace_back(read_pool(written, calendar_offset))->placement.servers.size() == backends);
  }
  return view;
}

std::string write_ring(const ring::Settings& settings, const std::vector<ring::Member>& members) {
  return ring_document(settings, members).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::optional<std::pair<ring::Settings, std::vector<ring::Member>>> read_ring(std::string_view text) try {
  return ring_in(Json::parse(text));
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace ketamux::state

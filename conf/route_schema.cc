#include "conf/route_schema.h"

namespace ketamux::conf {
namespace {

constexpr size_t kMaxRoutes = 1024;
constexpr size_t kMaxFarPools = 64;

void refuse_common_server(const Setting& setting, const Pool& one, const Pool& other, std::string_view consequence) {
  for (const Backend& backend : other.backends) {
    if (std::ranges::count(one.backends, backend.address, &Backend::address) != 0)
      setting.refuse(fmt::format("{} is in both pools, and {}", backend.address.text(), consequence));
  }
}

size_t read_strip(const Setting& setting, const std::string& prefix) {
  if (setting.is(Node::Kind::null)) return 0;
  const std::string word = lower_case(setting.text());
  if (word == "true" || word == "yes" || word == "on") return prefix.size();
  if (word == "false" || word == "no" || word == "off") return 0;
  if (!prefix.starts_with(setting.text()))
    setting.refuse(fmt::format("{} is not true, false or the start of the route's prefix", quote(setting.text())));
  return setting.text().size();
}

Route read_route(const Setting& setting, const std::vector<Pool>& pools) {
  Route route{"", Config::kNoPool};
  std::optional<Setting> strip;
  std::optional<Setting> also;
  setting.read({{"prefix", [&](const Setting& s) { route.prefix = s.text(); }},
                {"pool", [&](const Setting& s) { route.pool = read_pool_name(s, pools); }},
                {"strip", [&](const Setting& s) { strip = s; }},
                {"also", [&](const Setting& s) { also = s; }}});
  if (route.pool == Config::kNoPool) setting.refuse("this route has no 'pool'");
  if (route.prefix.empty() || route.prefix.size() > kMaxPrefixBytes)
    setting.refuse(fmt::format("a route needs a 'prefix' of 1 to {} bytes", kMaxPrefixBytes));
  if (strip) route.strip = read_strip(*strip, route.prefix);
  if (also) route.also = read_far_pools(*also, route.pool, pools);
  return route;
}

}  // namespace

size_t read_pool_name(const Setting& setting, const std::vector<Pool>& pools) {
  std::vector<std::string_view> names;
  for (const Pool& pool : pools) {
    if (lower_case(pool.name) == lower_case(setting.text())) return names.size();
    names.push_back(pool.name);
  }
  setting.refuse(fmt::format("no pool is named {}; {}", quote(setting.text()), suggest(setting.text(), names)));
}

std::optional<Mirror> read_mirror(const Setting& setting, const Pool& main, const std::vector<Pool>& pools) {
  if (setting.is(Node::Kind::null)) return std::nullopt;
  Mirror mirror;
  const auto read_pool = [&](const Setting& s) {
    const Pool& other = pools[read_pool_name(s, pools)];
    if (&other == &main) s.refuse("a pool cannot be its own mirror");
    refuse_common_server(s, main, other, "would run every write twice");
    mirror.pool = other.name;
  };
  setting.read({{"pool", read_pool}, {"share", [&](const Setting& s) { mirror.share = s.as(parse_share); }}});
  if (mirror.pool.empty()) setting.refuse("this mirror has no 'pool'");
  return mirror;
}

std::vector<std::string> read_far_pools(const Setting& setting, size_t source, const std::vector<Pool>& pools) {
  std::vector<std::string> names;
  for (const Setting& item : setting.items()) {
    if (names.size() == kMaxFarPools) item.refuse(fmt::format("more than {} pools", kMaxFarPools));
    const Pool& far = pools[read_pool_name(item, pools)];
    if (&far == &pools[source]) item.refuse(quote(far.name) + " is the pool that gets these writes anyway");
    if (std::ranges::count(names, far.name) != 0) item.refuse("duplicate pool " + quote(far.name));
    refuse_common_server(item, pools[source], far, "would undo or repeat its own writes");
    names.push_back(far.name);
  }
  return names;
}

std::vector<Route> read_routes(const Setting& setting, const std::vector<Pool>& pools) {
  std::vector<Route> routes;
  std::set<std::string> prefixes;
  for (const Setting& item : setting.items()) {
    if (routes.size() == kMaxRoutes) item.refuse(fmt::format("more than {} routes", kMaxRoutes));
    const Route& route = routes.emplace_back(read_route(item, pools));
    if (!prefixes.insert(route.prefix).second) item.refuse("duplicate prefix " + quote(route.prefix));
  }
  std::ranges::stable_sort(routes, std::greater(), [](const Route& route) { return route.prefix.size(); });
  return routes;
}

}  // namespace ketamux::conf

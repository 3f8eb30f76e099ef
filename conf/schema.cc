#include "conf/schema.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <list>
#include <set>

#include "conf/pool_schema.h"
#include "conf/setting.h"
#include "conf/values.h"

namespace ketamux::conf {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxPools = 1024;
constexpr size_t kMaxRoutes = 1024;
constexpr size_t kMaxPrefixBytes = 250;
constexpr size_t kMaxListeners = 1024;
constexpr size_t kMaxThreads = 256;
constexpr size_t kMaxEtcdServers = 16;
constexpr uint16_t kEtcdPort = 2379;

constexpr uint64_t kMaxClients = 10'000'000;
constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kGiB = 1 << 30;

size_t read_threads(const Setting& setting) {
  if (lower_case(setting.text()) != "auto") return read_count(setting, kMaxThreads);
  cpu_set_t usable{};
  sched_getaffinity(0, sizeof usable, &usable);
  return std::clamp<size_t>(static_cast<size_t>(CPU_COUNT(&usable)), 1, kMaxThreads);
}

// `taken` holds the listeners so far, of all pools.
std::vector<Address> read_listeners(const Setting& setting, std::vector<Address>& taken) {
  std::vector<Address> listeners;
  for (const Setting& item : setting.items()) {
    if (taken.size() == kMaxListeners) item.refuse(fmt::format("more than {} addresses", kMaxListeners));
    const Address& address = listeners.emplace_back(item.as(parse_address, kMemcachedPort));
    if (std::ranges::count(taken, address) != 0) item.refuse("duplicate address " + address.text());
    taken.push_back(address);
  }
  if (listeners.empty()) setting.refuse("give at least one address");
  return listeners;
}

void read_limits(const Setting& setting, Limits& limits) {
  setting.read({
      {"memory", [&](const Setting& s) { limits.memory = s.as(parse_size, kMiB, 1024 * kGiB); }},
      {"value_size", [&](const Setting& s) { limits.value_size = s.as(parse_size, uint64_t{1}, kGiB); }},
      {"clients", [&](const Setting& s) { limits.clients = read_count(s, kMaxClients); }},
      {"journal", [&](const Setting& s) { limits.journal = s.as(parse_size, uint64_t{1024}, 64 * kGiB); }},
  });
}

std::optional<unsigned> read_mode(const Setting& setting) {
  if (setting.is(Node::Kind::null)) return std::nullopt;
  const std::string& text = setting.text();
  const std::string digits =
      text.starts_with("0o") ? text.substr(2) : text.substr(text.size() == 4 && text[0] == '0' ? 1 : 0);
  if (digits.size() != 3 || digits.find_first_not_of("01234567") != std::string::npos) {
    setting.refuse(quote(text) + " is not a mode such as 0660");
  }
  return static_cast<unsigned>(std::stoul(digits, nullptr, 8));
}

void read_dns(const Setting& setting, Dns& dns) {
  const auto read_servers = [&](const Setting& servers) {
    for (const Setting& item : servers.items()) {
      const Address& server = dns.servers.emplace_back(item.as(parse_address, uint16_t{53}));
      if (!server.is_numeric()) item.refuse("a name server is given by its IP address");
    }
  };
  setting.read({{"servers", read_servers},
                {"refresh", [&](const Setting& s) { dns.refresh = s.as(parse_duration, 1ms, 24h); }}});
}

Address read_etcd_url(const Setting& setting) {
  constexpr std::string_view kScheme = "http://";
  std::string_view rest = setting.text();
  if (rest.find(',') != std::string_view::npos) setting.refuse("write several URLs as a list: [\"URL\", \"URL\"]");
  if (rest.find('@') != std::string_view::npos) setting.refuse("a URL here holds no user or password");
  if (lower_case(rest).starts_with(kScheme)) rest.remove_prefix(kScheme.size());
  if (rest.find("://") != std::string_view::npos) setting.refuse("etcd is reached by http://, and by no other scheme");
  if (rest.ends_with('/')) rest.remove_suffix(1);
  if (rest.find('/') != std::string_view::npos) setting.refuse("expected a URL such as http://10.0.0.5:2379");
  return setting.as([rest](std::string_view /*url*/) { return parse_address(rest, kEtcdPort); });
}

std::optional<Fleet> read_fleet(const Setting& setting) {
  if (setting.is(Node::Kind::null)) return std::nullopt;
  Fleet fleet;
  const auto read_etcd = [&](const Setting& urls) {
    for (const Setting& url : urls.items()) {
      if (fleet.etcd.size() == kMaxEtcdServers) url.refuse(fmt::format("more than {} servers", kMaxEtcdServers));
      fleet.etcd.push_back(read_etcd_url(url));
    }
  };
  const auto read_fleet_name = [&](const Setting& s) {
    fleet.name = read_name(s);
    if (fleet.name.find('/') != std::string::npos) s.refuse("a fleet's name holds no '/'");
  };
  setting.read({{"etcd", read_etcd},
                {"name", read_fleet_name},
                {"member", [&](const Setting& s) { fleet.member = read_name(s); }},
                {"lease", [&](const Setting& s) { fleet.lease = s.as(parse_duration, 1s, 5min); }}});
  if (fleet.etcd.empty()) setting.refuse("'etcd' is missing: list its URLs, as in [\"http://10.0.0.5:2379\"]");
  return fleet;
}

std::string read_optional_path(const Setting& setting) { return setting.is(Node::Kind::null) ? "" : setting.text(); }

// Its top-level keys are the names of pools, each with `servers`.
void refuse_twemproxy_file(const Node& root) {
  for (const Entry& pool : root.entries) {
    if (pool.key == "dns" || pool.key == "pools" ||
        std::ranges::count(pool.value->entries, "servers", &Entry::key) == 0)
      continue;
    throw Mistake(pool.place, "this looks like a twemproxy (nutcracker) file; 'ketamux import' converts it");
  }
}

// Adds each pool to `readers`, whose first is the top level.
void read_pools(const Setting& setting, std::list<PoolReader>& readers, std::vector<Address>& listeners) {
  for (const auto& [name, keys] : setting.entries()) {
    if (readers.size() > kMaxPools) name.refuse(fmt::format("more than {} pools", kMaxPools));
    PoolReader& reader = readers.emplace_back(readers.front().pool);
    reader.pool.name = lower_case(name.text()) == kDefaultPool ? std::string(kDefaultPool) : read_name(name);
    if (reader.pool.name == kDefaultPool && readers.front().has_backends()) {
      name.refuse("the top-level 'backends' are already the pool named 'default'");
    }
    std::vector<Setting::Field> fields = reader.fields();
    fields.push_back({"listen", [&](const Setting& s) { reader.pool.listen = read_listeners(s, listeners); }});
    keys.read(fields);
    if (!reader.has_backends()) keys.refuse("'backends' is missing: a pool does not inherit them");
  }
}

Route read_route(const Setting& setting, const std::vector<Pool>& pools) {
  Route route{"", Config::kNoPool};
  const auto read_pool = [&](const Setting& s) {
    std::vector<std::string_view> names;
    for (const Pool& pool : pools) {
      if (lower_case(pool.name) == lower_case(s.text())) route.pool = names.size();
      names.push_back(pool.name);
    }
    if (route.pool == Config::kNoPool)
      s.refuse(fmt::format("no pool is named {}; {}", quote(s.text()), suggest(s.text(), names)));
  };
  setting.read({{"prefix", [&](const Setting& s) { route.prefix = s.text(); }}, {"pool", read_pool}});
  if (route.pool == Config::kNoPool) setting.refuse("this route has no 'pool'");
  if (route.prefix.empty() || route.prefix.size() > kMaxPrefixBytes) {
    setting.refuse(fmt::format("a route needs a 'prefix' of 1 to {} bytes", kMaxPrefixBytes));
  }
  return route;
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

}  // namespace

Config read_config(const NodePtr& root) {
  refuse_twemproxy_file(*root);
  Config config;
  const Setting file("", root, root->place);
  std::list<PoolReader> readers{PoolReader({})};
  std::vector<Address> own_addresses;

  // These depend on others, which may come later in the file.
  std::optional<Setting> admin;
  std::optional<Setting> pools;
  std::optional<Setting> routes;
  std::vector<Setting::Field> fields = readers.front().fields();
  fields.insert(fields.end(),
                {
                    {"listen", [&](const Setting& s) { config.listen = read_listeners(s, own_addresses); }},
                    {"admin", [&](const Setting& s) { config.admin = admin.emplace(s).as(parse_address, kAdminPort); }},
                    {"admin_token_file", [&](const Setting& s) { config.admin_token_file = read_optional_path(s); }},
                    {"state_dir", [&](const Setting& s) { config.state_dir = read_optional_path(s); }},
                    {"fleet", [&](const Setting& s) { config.fleet = read_fleet(s); }},
                    {"socket_mode", [&](const Setting& s) { config.socket_mode = read_mode(s); }},
                    {"dns", [&](const Setting& s) { read_dns(s, config.dns); }},
                    {"threads", [&](const Setting& s) { config.threads = read_threads(s); }},
                    {"limits", [&](const Setting& s) { read_limits(s, config.limits); }},
                    {"pools", [&](const Setting& s) { pools = s; }},
                    {"routes", [&](const Setting& s) { routes = s; }},
                });
  file.read(fields);
  config.unrouted_reads = readers.front().pool.read_errors;
  if (readers.front().has_backends() && config.listen.empty())
    config.listen = own_addresses = {{"127.0.0.1", kMemcachedPort}};

  if (pools) read_pools(*pools, readers, own_addresses);
  if (!readers.front().has_backends()) readers.pop_front();
  if (readers.empty()) file.refuse("'backends' is missing: list your memcached servers under it");
  if (std::ranges::any_of(own_addresses, [&](const Address& listener) { return reaches(config.admin, listener); })) {
    admin.value_or(file).refuse(config.admin.text() + " is both the admin address and in 'listen'");
  }
  own_addresses.push_back(config.admin);
  for (PoolReader& reader : readers) {
    reader.read_backends(own_addresses);
    config.pools.push_back(std::move(reader.pool));
  }

  if (routes) config.routes = read_routes(*routes, config.pools);
  if (const size_t pool = config.pool_named(kDefaultPool); pool != Config::kNoPool) config.routes.push_back({"", pool});
  return config;
}

}  // namespace ketamux::conf

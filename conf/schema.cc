#include "conf/schema.h"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <set>

#include "conf/fleet_schema.h"
#include "conf/listener_schema.h"
#include "conf/pool_schema.h"
#include "conf/processors.h"
#include "conf/route_schema.h"
#include "conf/security_schema.h"
#include "conf/setting.h"
#include "conf/tenant_schema.h"
#include "conf/values.h"

namespace ketamux::conf {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxPools = 1024;
constexpr size_t kMaxThreads = 256;
constexpr size_t kMaxSeparatorBytes = 8;
constexpr uint64_t kMaxPrefixGroups = 5000;

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kGiB = 1 << 30;

size_t read_threads(const Setting& setting) {
  if (lower_case(setting.text()) != "auto") return read_count(setting, kMaxThreads);
  static const size_t usable = usable_processors();  // once, since a reload cannot change the threads
  return std::clamp<size_t>(usable, 1, kMaxThreads);
}

std::string read_zone(const Setting& setting) {
  return setting.is(Node::Kind::null) || setting.text().empty() ? "" : lower_case(read_name(setting));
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
  return setting.as(parse_mode);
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

void read_log(const Setting& setting, Log& log) {
  const auto read_level = [&](const Setting& s) {
    log.level = lower_case(s.text()) == "warn" ? Log::Level::warning : s.choice<Log::Level>(Log::kLevelNames);
  };
  const std::vector<std::string_view> formats{"text", "json"};
  setting.read(
      {{"level", read_level}, {"format", [&](const Setting& s) { log.is_json = s.as(parse_choice, formats) == 1; }}});
}

void read_prefix_groups(const Setting& setting, Prefixes& prefixes) {
  const auto read_separator = [&](const Setting& s) {
    if (!s.is(Node::Kind::scalar) || s.text().empty() || s.text().size() > kMaxSeparatorBytes)
      s.refuse(fmt::format("expected 1 to {} characters in quotes, as in \":\"", kMaxSeparatorBytes));
    prefixes.separator = s.text();
  };
  setting.read({{"separator", read_separator}, {"limit", [&](const Setting& s) {
                                                  prefixes.limit = s.as(parse_count, uint64_t{0}, kMaxPrefixGroups);
                                                }}});
}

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
void read_pools(const Setting& setting, std::list<PoolReader>& readers, ListenerReader& listeners) {
  for (const auto& [name, keys] : setting.entries()) {
    if (readers.size() > kMaxPools) name.refuse(fmt::format("more than {} pools", kMaxPools));
    PoolReader& reader = readers.emplace_back(readers.front().pool);
    reader.pool.name = lower_case(name.text()) == kDefaultPool ? std::string(kDefaultPool) : read_name(name);
    if (reader.pool.name == kDefaultPool && readers.front().has_backends()) {
      name.refuse("the top-level 'backends' are already the pool named 'default'");
    }
    if (!reader.pool.cache_name.empty() && reader.pool.name != kDefaultPool)
      reader.pool.cache_name += "/" + reader.pool.name;
    std::vector<Setting::Field> fields = reader.fields();
    fields.push_back({"listen", [&](const Setting& s) { reader.pool.listen = listeners.read(s); }});
    keys.read(fields);
    if (!reader.has_backends()) keys.refuse("'backends' is missing: a pool does not inherit them");
  }
}

// A far pool inherits the cache_name of the pool after which Config::assign_roles() has named it.
void name_far_caches(const std::list<PoolReader>& readers, Config& config) {
  auto reader = readers.begin();
  for (Pool& far : config.pools) {
    if (!(reader++)->has_own_cache_name && !far.name_in_its_region.empty())
      far.cache_name = config.pools[config.pool_named(far.name_in_its_region)].cache_name;
  }
}

// Near caches are part of limits.memory, and must leave most of it to requests.
void check_near_memory(const Config& config, const Setting& file) {
  size_t bytes = 0;
  for (const Pool& pool : config.pools) bytes += pool.near_cache ? pool.near_cache->memory : 0;
  if (bytes <= config.limits.memory / 4) return;
  file.refuse(
      fmt::format("near caches take {} together, which is over a quarter of limits.memory: lower "
                  "'near_cache.memory', or raise the limit to {}",
                  format_size(bytes), format_size(4 * bytes)));
}

}  // namespace

Config read_config(const NodePtr& root) {
  refuse_twemproxy_file(*root);
  Config config;
  const Setting file("", root, root->place);
  std::list<PoolReader> readers{PoolReader({})};
  ListenerReader listeners(config);

  // These depend on others, which may come later in the file.
  std::optional<Setting> admin;
  std::optional<Setting> pools;
  std::optional<Setting> routes;
  std::optional<Setting> tls;
  std::optional<Setting> users;
  std::optional<Setting> access;
  std::optional<Setting> admin_tls;
  std::vector<Setting::Field> fields = readers.front().fields();
  fields.insert(fields.end(),
                {
                    {"listen", [&](const Setting& s) { config.listen = listeners.read(s); }},
                    {"admin", [&](const Setting& s) { config.admin = admin.emplace(s).as(parse_address, kAdminPort); }},
                    {"admin_token_file", [&](const Setting& s) { config.admin_token_file = read_optional_path(s); }},
                    {"state_dir", [&](const Setting& s) { config.state_dir = read_optional_path(s); }},
                    {"fleet", [&](const Setting& s) { config.fleet = read_fleet(s); }},
                    {"socket_mode", [&](const Setting& s) { config.socket_mode = read_mode(s); }},
                    {"dns", [&](const Setting& s) { read_dns(s, config.dns); }},
                    {"threads", [&](const Setting& s) { config.threads = read_threads(s); }},
                    {"polling", [&](const Setting& s) { config.polling = s.choice<Polling>(kPollingNames); }},
                    {"zone", [&](const Setting& s) { config.zone = read_zone(s); }},
                    {"limits", [&](const Setting& s) { read_limits(s, config.limits); }},
                    {"tls", [&](const Setting& s) { config.tls = read_own_tls(tls.emplace(s)); }},
                    {"users_file", [&](const Setting& s) { config.users_file = read_optional_path(users.emplace(s)); }},
                    {"access", [&](const Setting& s) { access = s; }},
                    {"admin_tls", [&](const Setting& s) { config.admin_tls = admin_tls.emplace(s).as(parse_flag); }},
                    {"watch_config", [&](const Setting& s) { config.watch_config = s.as(parse_flag); }},
                    {"shutdown_delay", [&](const Setting& s) { config.shutdown_delay = read_span(s, 1h); }},
                    {"log", [&](const Setting& s) { read_log(s, config.log); }},
                    {"slow_request", [&](const Setting& s) { config.slow_request = s.as(parse_duration, 1ms, 24h); }},
                    {"prefixes", [&](const Setting& s) { read_prefix_groups(s, config.prefixes); }},
                    {"pools", [&](const Setting& s) { pools = s; }},
                    {"routes", [&](const Setting& s) { routes = s; }},
                });
  file.read(fields);
  config.unrouted_reads = readers.front().pool.read_errors;
  if (readers.front().has_backends() && config.listen.empty()) config.listen = listeners.take_default();

  if (pools) read_pools(*pools, readers, listeners);
  if (!readers.front().has_backends()) readers.pop_front();
  if (readers.empty()) file.refuse("'backends' is missing: list your memcached servers under it");
  if (config.admin_tls && !config.tls) admin_tls->refuse("this needs the top-level 'tls', with 'cert' and 'key'");
  listeners.check(tls, users);
  std::vector<Address> own_addresses = listeners.all();
  if (std::ranges::any_of(own_addresses, [&](const Address& listener) { return reaches(config.admin, listener); })) {
    admin.value_or(file).refuse(config.admin.text() + " is both the admin address and in 'listen'");
  }
  own_addresses.push_back(config.admin);
  for (PoolReader& reader : readers) {
    reader.read_backends(own_addresses);
    config.pools.push_back(std::move(reader.pool));
  }

  size_t index = 0;
  for (const PoolReader& reader : readers) {
    if (reader.mirror) config.pools[index].mirror = read_mirror(*reader.mirror, config.pools[index], config.pools);
    if (reader.invalidate) config.pools[index].invalidate = read_far_pools(*reader.invalidate, index, config.pools);
    ++index;
  }
  check_near_memory(config, file);
  if (routes) config.routes = read_routes(*routes, config.pools);
  if (const size_t pool = config.pool_named(kDefaultPool); pool != Config::kNoPool) config.routes.push_back({"", pool});
  config.assign_roles();
  name_far_caches(readers, config);
  if (access) config.tenants = read_tenants(*access, config);
  return config;
}

}  // namespace ketamux::conf

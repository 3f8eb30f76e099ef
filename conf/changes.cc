#include "conf/changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "conf/plural.h"
#include "conf/values.h"
#include "ring/dialect.h"
#include "ring/xxh3.h"

namespace ketamux::conf {
namespace {

using Settings = std::map<std::string, std::string>;

std::string list_of(const std::vector<Address>& addresses) {
  std::vector<std::string> texts;
  texts.reserve(addresses.size());
  for (const Address& address : addresses) texts.push_back(address.text());
  return fmt::format("[{}]", fmt::join(texts, " "));
}

std::string list_of(const Config& config, const std::vector<Address>& listeners) {
  std::vector<std::string> texts;
  for (const Address& address : listeners) {
    std::string& text = texts.emplace_back(address.text());
    const auto admission = config.admissions.find(text);
    if (const auto mode = config.socket_modes.find(text); mode != config.socket_modes.end())
      text += fmt::format("+{:04o}", mode->second);
    if (admission != config.admissions.end() && admission->second.needs_tls) text += "+tls";
    if (admission != config.admissions.end() && admission->second.needs_login) text += "+auth";
  }
  return fmt::format("[{}]", fmt::join(texts, " "));
}

std::string text_of(const std::optional<Tls>& tls) {
  if (!tls) return "none";
  return fmt::format("{{ca '{}', cert '{}', key '{}', name '{}'}}", tls->ca, tls->cert, tls->key, tls->server_name);
}

std::string text_of(const std::optional<Kubernetes>& cluster) {
  if (!cluster) return "none";
  return fmt::format("{{server '{}', namespace '{}', token_file '{}'}}", cluster->server ? cluster->server->text() : "",
                     cluster->space, cluster->token_file);
}

std::string text_of(const Hedge& hedge) {
  if (!hedge.is_on) return "off";
  return hedge.after ? format_duration(*hedge.after) : "auto";
}

std::string prefixes_text(const std::vector<std::string>& prefixes) {
  std::string text;
  for (const std::string& prefix : prefixes) text += quote(prefix) + ' ';
  return text;
}

std::string text_of(const std::optional<Leases>& leases) {
  return leases ? fmt::format("{}with a wait of {}", prefixes_text(leases->prefixes), format_duration(leases->wait))
                : "none";
}

std::string text_of(const std::optional<NearCache>& cache) {
  if (!cache) return "none";
  return fmt::format("{}for {} in {}", prefixes_text(cache->prefixes), format_duration(cache->ttl),
                     format_size(cache->memory));
}

std::string text_of(const Tenant& tenant) {
  std::string text = "{";
  for (size_t i = 0; i < Tenant::kRightNames.size(); ++i)
    text += (tenant.rights >> i & 1) != 0 ? fmt::format("{} ", Tenant::kRightNames[i]) : "";
  text += fmt::format("{}in {}", prefixes_text(tenant.prefixes),
                      tenant.pools.empty() ? "all pools" : fmt::format("{}", fmt::join(tenant.pools, " ")));
  if (tenant.clients != UINT32_MAX) text += ", " + plural(tenant.clients, "client");
  return text + (tenant.rate != 0 ? fmt::format(", {} a second}}", plural(tenant.rate, "key")) : "}");
}

Settings tenants_of(const Config& config) {
  if (!config.tenants) return {};
  Settings all{{"access", ""}};
  for (const auto& [user, tenant] : *config.tenants) all["the access of " + user] = text_of(tenant);
  return all;
}

Settings settings_of(const Config& config) {
  const Fleet fleet = config.fleet.value_or(Fleet());
  return {
      {"state_dir", quote(config.state_dir)},
      {"fleet.etcd", list_of(fleet.etcd)},
      {"fleet.kubernetes", text_of(fleet.kubernetes)},
      {"fleet.name", quote(fleet.name)},
      {"fleet.member", quote(fleet.member)},
      {"fleet.lease", format_duration(fleet.lease)},
      {"fleet's TLS", text_of(fleet.access.tls)},
      {"fleet.auth_file", quote(fleet.access.auth_file)},
      {"listen", list_of(config, config.listen)},
      {"tls", text_of(config.tls)},
      {"users_file", quote(config.users_file)},
      {"admin_tls", fmt::format("{}", config.admin_tls)},
      {"watch_config", fmt::format("{}", config.watch_config)},
      {"shutdown_delay", format_duration(config.shutdown_delay)},
      {"log.level", std::string(Log::kLevelNames[static_cast<size_t>(config.log.level)])},
      {"log.format", config.log.is_json ? "json" : "text"},
      {"slow_request", format_duration(config.slow_request)},
      {"prefixes.separator", quote(config.prefixes.separator)},
      {"prefixes.limit", std::to_string(config.prefixes.limit)},
      {"socket_mode", config.socket_mode ? fmt::format("{:04o}", *config.socket_mode) : "none"},
      {"admin", config.admin.text()},
      {"admin_token_file", quote(config.admin_token_file)},
      {"threads", std::to_string(config.threads)},
      {"polling", std::string(kPollingNames[static_cast<size_t>(config.polling)])},
      {"zone", quote(config.zone)},
      {"dns.servers", list_of(config.dns.servers)},
      {"dns.refresh", format_duration(config.dns.refresh)},
      {"limits.memory", format_size(config.limits.memory)},
      {"limits.value_size", format_size(config.limits.value_size)},
      {"limits.clients", std::to_string(config.limits.clients)},
      {"limits.journal", format_size(config.limits.journal)},
  };
}

Settings settings_of(const Config& config, const Pool& pool) {
  const auto tag = pool.ring.hash_tag;
  std::string server_names;
  for (const auto& [address, name] : pool.access.server_names) server_names += fmt::format(", {} as {}", address, name);
  return {
      {"listen", list_of(config, pool.listen)},
      {"cache_name", quote(pool.cache_name)},
      {"backend_tls", text_of(pool.access.tls) + server_names},
      {"backend_auth_file", quote(pool.access.auth_file)},
      {"ring.style", std::string(dialect_of(pool.ring.style).name)},
      {"ring.distribution", std::string(ring::kMethodNames[static_cast<size_t>(pool.ring.distribution)])},
      {"ring.hash", std::string(function_of(pool.ring.hash).name)},
      {"ring.hash_tag", tag ? quote(std::string{tag->open, tag->close}) : "none"},
      {"timeout", format_duration(pool.timeout)},
      {"health.interval", format_duration(pool.health.interval)},
      {"health.failures", std::to_string(pool.health.failures)},
      {"health.successes", std::to_string(pool.health.successes)},
      {"on_failure", std::string(kOnFailureNames[static_cast<size_t>(pool.on_failure)])},
      {"read_errors", std::string(kReadErrorsNames[static_cast<size_t>(pool.read_errors)])},
      {"allow_flush_all", pool.allow_flush_all ? "true" : "false"},
      {"replicas", std::to_string(pool.ring.replicas)},
      {"warm_up", format_duration(pool.warm_up)},
      {"move_rate", pool.move_rate == 0                  ? "off"
                    : pool.move_rate == Pool::kUnlimited ? "unlimited"
                                                         : format_size(pool.move_rate)},
      {"hedge_after", text_of(pool.hedge)},
      {"near_cache", text_of(pool.near_cache)},
      {"leases", text_of(pool.leases)},
      {"invalidate", fmt::format("[{}]", fmt::join(pool.invalidate, " "))},
      {"mirror", pool.mirror ? fmt::format("{} of the keys to {}", pool.mirror->share, pool.mirror->pool) : "none"},
  };
}

std::string extras_of(const Backend& backend) {
  std::string text = backend.is_spare ? ", spare" : "";
  for (const auto& [name, weight] : backend.aliases) text += fmt::format(", also {} with weight {}", name, weight);
  return text;
}

Settings backends_of(const Pool& pool) {
  Settings backends;
  for (const Backend& backend : pool.backends) {
    backends["backend " + backend.name] = fmt::format("{} with weight {}{}{}{}", backend.address.text(), backend.weight,
                                                      backend.zone.empty() ? "" : " in zone " + backend.zone,
                                                      backend.is_drained ? ", drained" : "", extras_of(backend));
  }
  return backends;
}

Settings pools_and_routes_of(const Config& config) {
  Settings all;
  for (const Pool& pool : config.pools) all["pool " + pool.name] = "";
  for (const Route& route : config.routes) {
    if (!route.prefix.empty()) all["route " + quote(route.prefix)] = destination_of(config, route);
  }
  return all;
}

Settings listeners_of(const Config& config) {
  Settings all;
  for (const Address& address : config.listen) all[address.text()] = "the routes";
  for (const Pool& pool : config.pools) {
    for (const Address& address : pool.listen) all[address.text()] = "pool " + pool.name;
  }
  return all;
}

// Which way each backend's keys went when it was last drained or undrained.
Settings drains_of(const Config& config) {
  Settings all;
  for (const Pool& pool : config.pools) {
    const std::string of_pool = pool.name == kDefaultPool ? "" : " of pool " + pool.name;
    for (const Backend& backend : pool.backends)
      all["backend " + backend.name + of_pool] = backend.is_drained ? "away from" : "back to";
  }
  return all;
}

void compare(const Settings& before, const Settings& after, std::vector<std::string>& changes) {
  for (const auto& [name, value] : after) {
    const auto old = before.find(name);
    if (old == before.end()) {
      changes.push_back("added " + name);
    } else if (old->second != value) {
      changes.push_back(fmt::format("{} from {} to {}", name, old->second, value));
    }
  }
  for (const auto& entry : before) {
    if (!after.contains(entry.first)) changes.push_back("removed " + entry.first);
  }
}

// Half of a file can be a valid config, such as one that ends in `- cache-a:112`.
bool is_cut_off(const std::string& before, const std::string& after) {
  // Where the last line had no newline before either, only the loss of lines shows a cut.
  if (!before.ends_with('\n') && std::ranges::count(after, '\n') >= std::ranges::count(before, '\n')) return false;
  const std::string ending = '\n' + after.substr(after.rfind('\n') + 1);
  const std::string lines = '\n' + before + '\n';
  const auto has = [&](const std::string& text) { return lines.find(text) != std::string::npos; };
  return ending.find_first_not_of("\n\r ") != std::string::npos && has(ending) && !has(ending + '\n') &&
         !has(ending + '\r');
}

// A mirror's servers may hold stale values, which a floor hides once they get clients. Shadows that were still on their
// way would land above that floor.
void check_mirrors_end_first(const Config& before, const Config& after) {
  for (size_t i = 0; i < before.pools.size(); ++i) {
    if (!before.is_mirror(i) || before.has_clients(i)) continue;
    const Pool& mirror = before.pools[i];
    const auto is_of_mirror = [&](const Backend& each) {
      return std::ranges::count(mirror.backends, each.address, &Backend::address) != 0;
    };
    for (size_t pool = 0; pool < after.pools.size(); ++pool) {
      if (!after.has_clients(pool) || std::ranges::none_of(after.pools[pool].backends, is_of_mirror)) continue;
      throw std::runtime_error(fmt::format(
          "pool {} is still a mirror. Reload once without the 'mirror', and then let clients use its servers",
          quote(mirror.name)));
    }
  }
}

}  // namespace

std::string destination_of(const Config& config, const Route& route) {
  std::string text = config.pools[route.pool].name;
  if (route.strip != 0) text += ", without " + quote(route.prefix.substr(0, route.strip));
  return route.also.empty() ? text : fmt::format("{}, and writes also to {}", text, fmt::join(route.also, ", "));
}

std::vector<std::string> describe_changes(const Config& before, const Config& after) {
  std::vector<std::string> changes;
  compare(settings_of(before), settings_of(after), changes);
  compare(tenants_of(before), tenants_of(after), changes);
  compare(pools_and_routes_of(before), pools_and_routes_of(after), changes);
  for (const Pool& pool : after.pools) {
    const size_t old = before.pool_named(pool.name);
    if (old == Config::kNoPool) continue;
    const size_t first = changes.size();
    compare(settings_of(before, before.pools[old]), settings_of(after, pool), changes);
    compare(backends_of(before.pools[old]), backends_of(pool), changes);
    for (size_t i = first; i < changes.size() && pool.name != kDefaultPool; ++i) changes[i] += " in pool " + pool.name;
  }
  return changes;
}

std::string Rerouting::text() const {
  const auto words = [](const std::string& pool) { return pool.empty() ? "no pool" : "pool " + pool; };
  return fmt::format("keys {} move from {} to {}", prefix.empty() ? "with no route" : "under " + quote(prefix),
                     words(from), words(to));
}

std::vector<Rerouting> reroutings(const Config& before, const Config& after) {
  std::set<std::string> prefixes;
  for (const Config* config : {&before, &after}) {
    for (const Route& route : config->routes) prefixes.insert(route.prefix);
  }
  const auto pool_of = [](const Config& config, const std::string& prefix) {
    const Route* const route = config.route_of(prefix);
    if (route == nullptr) return std::string();
    return config.pools[route->pool].name +
           (route->strip == 0 ? "" : " without " + quote(route->prefix.substr(0, route->strip)));
  };
  std::vector<Rerouting> all;
  for (const std::string& prefix : prefixes) {
    Rerouting each{prefix, pool_of(before, prefix), pool_of(after, prefix)};
    if (each.from != each.to) all.push_back(std::move(each));
  }
  return all;
}

std::vector<std::string> describe_moves_beside_rings(const Config& before, const Config& after) {
  std::vector<std::string> moves;
  for (const Rerouting& each : reroutings(before, after)) moves.push_back(each.text());
  const Settings old_listeners = listeners_of(before);
  for (const auto& [address, destination] : listeners_of(after)) {
    if (const auto old = old_listeners.find(address); old != old_listeners.end() && old->second != destination)
      moves.push_back(fmt::format("keys sent to {} move from {} to {}", address, old->second, destination));
  }
  const Settings old_drains = drains_of(before);
  for (const auto& [backend, direction] : drains_of(after)) {
    if (const auto old = old_drains.find(backend); old != old_drains.end() && old->second != direction)
      moves.push_back(fmt::format("keys move {} {}", direction, backend));
  }
  return moves;
}

std::string hash_of(const Config& config) {
  std::string all;
  const auto add = [&](const Settings& settings) {
    for (const auto& [name, value] : settings) all += fmt::format("{}={}\n", name, value);
  };
  add(settings_of(config));
  add(tenants_of(config));
  add(pools_and_routes_of(config));
  for (const Pool& pool : config.pools) {
    add(settings_of(config, pool));
    std::string last;
    for (const Backend& each : pool.backends) {
      const std::string entry = each.origin.empty() ? each.name + ' ' + each.address.text() : each.origin;
      if (std::exchange(last, entry) != entry)
        all += fmt::format("{} {} {} {} {}{}\n", pool.name, entry, each.weight, each.zone, each.is_drained,
                           extras_of(each));
    }
  }
  return fmt::format("{:016x}", ring::xxh3(all));
}

bool have_common_server(const Config& one, const Config& other) {
  const auto names_in = [](const Config& config) {
    std::set<std::string> names;
    for (const Pool& pool : config.pools) {
      for (const Backend& backend : pool.backends) names.insert({backend.address.canonical(), backend.origin});
    }
    names.erase("");
    return names;
  };
  return std::ranges::any_of(names_in(one),
                             [names = names_in(other)](const auto& name) { return names.contains(name); });
}

void check_reloadable(const Config& before, const Config& after) {
  if (is_cut_off(before.source, after.source)) {
    throw std::runtime_error(
        "the file looks half-saved: it stops in the middle of a line. If that is meant, end the line");
  }
  const Settings old_settings = settings_of(before);
  const Settings new_settings = settings_of(after);
  for (const char* name : {"threads", "dns.servers", "state_dir", "fleet.etcd", "fleet.kubernetes", "fleet.name",
                           "fleet.member", "fleet.lease"}) {
    if (old_settings.at(name) == new_settings.at(name)) continue;
    throw std::runtime_error(fmt::format("changing '{}' from {} to {} needs a restart, or a start with --takeover",
                                         name, old_settings.at(name), new_settings.at(name)));
  }
  check_mirrors_end_first(before, after);
}

}  // namespace ketamux::conf

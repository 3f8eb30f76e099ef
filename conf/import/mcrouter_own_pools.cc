#include "conf/import/mcrouter_own_pools.h"

#include <fmt/core.h>

#include "conf/config.h"
#include "conf/import/mcrouter_process.h"

namespace ketamux::conf::mcrouter {
namespace {

const Server& first_server(const Plan& plan) { return *plan.copies[0].servers[0]; }

// Copies of one server each need no zones: every server gets every key.
bool has_zones(const Plan& plan) {
  return plan.copies.size() > 1 && std::ranges::any_of(plan.copies, &Copy::is_sharded);
}

std::string host_of(const Server& server) { return server.address.substr(0, server.address.rfind(':')); }

Node backend_for(const Server& server, bool is_named, const std::string& key, const std::string& value) {
  Node backend = map_at(server.place, {{"address", server.address}});
  if (!server.discovery.empty()) put(backend, "discover", server.discovery);
  if (is_named) put(backend, "name", host_of(server));
  if (!value.empty()) put(backend, key, value);
  return backend.entries.size() == 1 ? *backend.entries[0].value : backend;
}

}  // namespace

OwnPools::OwnPools(const CommandLine& flags, Notes& notes) : flags_(flags), notes_(notes) {
  names_.take(std::string(kDefaultPool));
}

const OwnPool& OwnPools::add_default(const Plan& plan, Place place) {
  return add_named(std::string(kDefaultPool), plan, place);
}

const OwnPool& OwnPools::add(const Plan& plan, Place place) {
  for (OwnPool& pool : pools_) {
    if (first_server(pool.plan).uses_tls != first_server(plan).uses_tls) continue;
    if (pool.plan == plan && first_server(pool.plan).timeout == first_server(plan).timeout) return pool;
    if (!shares_keys_ || !std::ranges::is_permutation(pool.plan.copies, plan.copies)) continue;
    merge(pool, plan, place);
    return pool;
  }
  return add_named(names_.take(plan.copies[0].name), plan, place);
}

const OwnPool& OwnPools::add_named(std::string name, const Plan& plan, Place place) {
  OwnPool& pool = pools_.emplace_back(OwnPool{std::move(name), plan, place});
  if (plan.shadow) pool.mirror = &add({{plan.shadow->copy}}, place);
  return pool;
}

void OwnPools::merge(OwnPool& pool, const Plan& plan, Place place) {
  if (plan.shadow && plan.shadow != pool.plan.shadow) {
    if (pool.plan.shadow)
      throw Mistake(place, "a pool can have only one mirror, so a second shadow would lose its writes");
    pool.plan.shadow = plan.shadow;
    pool.mirror = &add({{plan.shadow->copy}}, place);
  }
  if (!pool.plan.fails_over) {
    pool.plan.fails_over = plan.fails_over;
    pool.plan.spares = plan.spares;
  }
  notes_.add(place, fmt::format("this handle has the servers of that on line {}, so both are the pool {}, with one "
                                "failover, mirror and timeout",
                                pool.place.line, quote(pool.name)));
}

const OwnPool* OwnPools::holding(const std::vector<Copy>& copies) const {
  const auto found = std::ranges::find_if(pools_, [&](const OwnPool& pool) {
    return std::ranges::all_of(copies, [&](const Copy& copy) { return is_held(copy, pool.plan.copies); });
  });
  return found == pools_.end() ? nullptr : &*found;
}

std::string OwnPools::zone() const {
  const auto found = std::ranges::find_if(
      pools_, [](const OwnPool& each) { return each.plan.reads_in_order && has_zones(each.plan); });
  return found == pools_.end() ? "" : Names().take(found->plan.copies[0].name);
}

Node OwnPools::backends_of(const OwnPool& pool, bool is_shared) const {
  const Plan& plan = pool.plan;
  // Regions must agree on names, and their ports differ.
  std::set<std::string> hosts;
  const bool is_named = is_shared && !plan.has_server([&](const Server& server) {
    return !server.discovery.empty() || !hosts.insert(host_of(server)).second;
  });
  Node backends{Node::Kind::list, pool.place};
  Names zones;
  const std::string own_zone = zone();
  if (!own_zone.empty()) zones.take(own_zone);
  for (const Copy& copy : plan.copies) {
    std::string name;
    if (has_zones(plan)) name = plan.reads_in_order && &copy == plan.copies.data() ? own_zone : zones.take(copy.name);
    for (const Server* const server : copy.servers) append(backends, backend_for(*server, is_named, "zone", name));
  }
  for (const Copy& spare : plan.spares) append(backends, backend_for(*spare.servers[0], is_named, "spare", "true"));
  return backends;
}

// mcrouter has these for each of its pools, and one of ours may be made of several.
void OwnPools::put_access(Node& keys, const Plan& plan) {
  const Server& first = first_server(plan);
  std::set<uint64_t> timeouts;
  for (const std::vector<Copy>* const copies : {&plan.copies, &plan.spares}) {
    for (const Copy& copy : *copies) {
      for (const Server* const server : copy.servers) {
        timeouts.insert(server->timeout);
        if (server->uses_tls != first.uses_tls)
          throw Mistake(server->place, "some servers of this route use TLS and some do not, which has no equal");
      }
    }
  }
  if (*timeouts.rbegin() != kUsualTimeout)
    put(keys, "timeout", format_duration(std::chrono::milliseconds(*timeouts.rbegin())));
  if (timeouts.size() > 1)
    notes_.add(keys.place, "the pools of this route differ in 'server_timeout'; all get the longest");
  if (!first.uses_tls) return;
  put(keys, "backend_tls", backend_tls_of(flags_, keys.place));
  notes_.add(first.place,
             "unlike mcrouter, ketamux always checks that a server's certificate is for its host. 'backend_tls' takes "
             "the authority, the proxy's own certificate, and another name to check");
}

Node OwnPools::write(const OwnPool& pool, bool is_shared) {
  const Plan& plan = pool.plan;
  Node keys{Node::Kind::map, pool.place};
  if (is_shared) put(keys, "cache_name", plan.copies[0].name);
  Node placement = map_at(pool.place, {{"style", "mcrouter"}});
  if (std::ranges::any_of(plan.copies, &Copy::uses_crc32)) put(placement, "distribution", "modula");
  put(keys, "ring", std::move(placement));
  const size_t replicas = plan.copies[0].is_each ? ring::kMostReplicas : plan.copies.size();
  if (replicas > 1) put(keys, "replicas", std::to_string(replicas));
  if (replicas == 1 && !plan.fails_over) put(keys, "on_failure", "fail");
  put_access(keys, plan);
  if (plan.shadow) {
    put(keys, "mirror",
        map_at(pool.place, {{"pool", pool.mirror->name}, {"share", fmt::format("{:.6g}", plan.shadow->share)}}));
  }
  put(keys, "backends", backends_of(pool, is_shared));
  return keys;
}

}  // namespace ketamux::conf::mcrouter

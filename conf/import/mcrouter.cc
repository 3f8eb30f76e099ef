#include "conf/import/mcrouter.h"

#include <fmt/format.h>

#include <algorithm>

#include "conf/config.h"
#include "conf/import/mcrouter_plan.h"
#include "conf/import/output.h"
#include "conf/values.h"

namespace ketamux::conf::mcrouter {
namespace {

constexpr uint64_t kUsualTimeout = 1000;  // mcrouter's, and ours
constexpr size_t kMostPolicies = 1024;

// mcrouter's command line chooses among several, so the file cannot tell which one plain keys take.
const Node& only_route(const Node& root, Notes& notes) {
  const Node* const routes = member(root, "routes");
  if (routes == nullptr) return required(root, "route");
  if (member(root, "route") != nullptr) stop(*routes, "give either 'route' or 'routes'");
  std::vector<const Node*> all;
  for (const NodePtr& item : routes->items) all.push_back(&required(*item, "route"));
  for (const Entry& entry : routes->entries) all.push_back(entry.value.get());
  if (all.empty()) stop(*routes, "expected at least one route");
  for (const Node* const other : all) {
    if (are_alike(*other, *all[0])) continue;
    stop(
        *other,
        "routing prefixes such as /region/cluster/ have no equal, so their keys would move. If clients send none, keep "
        "only the route that mcrouter's --route-prefix names");
  }
  notes.add(routes->place, "clients must not send these aliases: a routing prefix is part of the key here");
  return *all[0];
}

Node backend_for(const Server& server, const std::string& key, const std::string& value) {
  if (value.empty()) return scalar_at(server.place, server.address);
  return map_at(server.place, {{"address", server.address}, {key, value}});
}

Node backends_for(const Plan& plan, Place place) {
  // Copies of one server each need no zones: every server gets every key.
  const bool has_zones = plan.copies.size() > 1 &&
                         std::ranges::any_of(plan.copies, [](const Copy& copy) { return copy.servers.size() > 1; });
  Node backends{Node::Kind::list, place};
  Names zones;
  for (const Copy& copy : plan.copies) {
    const std::string zone = has_zones ? zones.take(copy.name) : "";
    for (const Server* const server : copy.servers) append(backends, backend_for(*server, "zone", zone));
  }
  for (const Copy& spare : plan.spares) append(backends, backend_for(*spare.servers[0], "spare", "true"));
  return backends;
}

// mcrouter has these for each of its pools, and one of ours may be made of several.
void put_access(Node& pool, const Plan& plan, Notes& notes) {
  const Server& first = *plan.copies[0].servers[0];
  std::set<uint64_t> timeouts;
  for (const std::vector<Copy>* const copies : {&plan.copies, &plan.spares}) {
    for (const Copy& copy : *copies) {
      for (const Server* const server : copy.servers) {
        timeouts.insert(server->timeout == 0 ? kUsualTimeout : server->timeout);
        if (server->uses_tls != first.uses_tls)
          throw Mistake(server->place, "some servers of this route use TLS and some do not, which has no equal");
      }
    }
  }
  if (*timeouts.rbegin() != kUsualTimeout)
    put(pool, "timeout", format_duration(std::chrono::milliseconds(*timeouts.rbegin())));
  if (timeouts.size() > 1)
    notes.add(pool.place, "the pools of this route differ in 'server_timeout'; all get the longest");
  if (!first.uses_tls) return;
  put(pool, "backend_tls", "true");
  notes.add(first.place, "mcrouter has its certificates on the command line: name them in 'backend_tls'");
}

class FileConversion {
 public:
  explicit FileConversion(const Node& root)
      : root_(root), pools_(root, notes_), handles_(root, pools_, notes_), own_pools_{Node::Kind::map, root.place} {
    names_.take(std::string(kDefaultPool));
  }

  Imported convert() {
    notes_.check_keys(root_, {"pools", "named_handles", "route", "routes", "macros", "consts"});
    const Node routes = convert_route(only_route(root_, notes_));
    if (plans_.empty()) stop(root_, "no route reaches a server, so there is nothing to convert");
    pools_.note_unused();

    Node body{Node::Kind::map, root_.place};
    if (plans_.size() == 1 && routes.items.empty()) {
      body.entries = own_pools_.entries[0].value->entries;
    } else {
      put(body, "pools", own_pools_);
      if (!routes.items.empty()) put(body, "routes", routes);
    }
    Node config{Node::Kind::map, root_.place};
    put(config, "listen", fmt::format("127.0.0.1:{}", free_port(body, kMemcachedPort)));
    put(config, "allow_flush_all", "false");
    std::ranges::copy(body.entries, std::back_inserter(config.entries));

    std::vector<std::string> notes = notes_.lines();
    notes.emplace_back(
        "mcrouter's command line is not in its file: set 'listen' for its --port, 'timeout' for --server-timeout, and "
        "'allow_flush_all' for --enable-flush-cmd");
    place_admin(config, notes);
    return {to_yaml(config), std::move(notes)};
  }

 private:
  // Makes the pools, and returns our `routes`.
  Node convert_route(const Node& route) {
    const Node* const type = member(route, "type");
    const Node* wildcard = &route;
    std::vector<Entry> policies;
    if (type != nullptr && type->text == "PrefixSelectorRoute") {
      notes_.check_keys(route, {"policies", "wildcard"});
      if (const Node* const given = member(route, "policies")) policies = entries_of(*given);
      if (policies.size() > kMostPolicies) stop(route, fmt::format("more than {} prefixes", kMostPolicies));
      // The empty prefix fits every key, and leaves none for the wildcard.
      const auto empty = std::ranges::find(policies, "", &Entry::key);
      wildcard = empty != policies.end() ? empty->value.get() : member(route, "wildcard");
      std::erase_if(policies, [](const Entry& policy) { return policy.key.empty(); });
    }
    const Plan usual = wildcard != nullptr ? plan_for(*wildcard, handles_, notes_) : Plan();
    if (usual.copies.empty()) {
      notes_.add(route.place, "keys with none of these prefixes have no pool: reads miss, and writes get an error");
    } else {
      add_pool(std::string(kDefaultPool), usual, wildcard->place);
    }
    Node routes{Node::Kind::list, route.place};
    for (const Entry& policy : policies) append(routes, convert_policy(policy));
    return routes;
  }

  Node convert_policy(const Entry& policy) {
    if (policy.key.find("|#|") != std::string::npos)
      throw Mistake(policy.place,
                    "mcrouter matches no prefix past the hash stop |#|, and ketamux would: remove this one");
    const Plan plan = plan_for(*policy.value, handles_, notes_);
    if (plan.copies.empty())
      stop(*policy.value, "a prefix that reaches no server has no equal: its keys would go to the wildcard's pool");
    return map_at(policy.place, {{"prefix", policy.key}, {"pool", pool_for(plan, policy.value->place)}});
  }

  // Handles that come to the same share one pool.
  std::string pool_for(const Plan& plan, Place place) {
    const auto found = std::ranges::find_if(plans_, [&](const NamedPlan& other) {
      const Server& ours = *plan.copies[0].servers[0];
      const Server& theirs = *other.plan.copies[0].servers[0];
      return other.plan == plan && ours.timeout == theirs.timeout && ours.uses_tls == theirs.uses_tls;
    });
    if (found != plans_.end()) return found->name;
    std::string name = names_.take(plan.copies[0].name);
    add_pool(name, plan, place);
    return name;
  }

  void add_pool(const std::string& name, const Plan& plan, Place place) {
    plans_.push_back({name, plan});
    Node pool{Node::Kind::map, place};
    Node ring = map_at(place, {{"style", "mcrouter"}});
    if (std::ranges::any_of(plan.copies, &Copy::uses_crc32)) put(ring, "distribution", "modula");
    put(pool, "ring", std::move(ring));
    if (plan.copies.size() > 1) put(pool, "replicas", std::to_string(plan.copies.size()));
    if (plan.copies.size() == 1 && !plan.fails_over) put(pool, "on_failure", "fail");
    put_access(pool, plan, notes_);
    if (plan.shadow) {
      const std::string mirror = pool_for({{plan.shadow->copy}}, place);
      put(pool, "mirror", map_at(place, {{"pool", mirror}, {"share", fmt::format("{:.6g}", plan.shadow->share)}}));
    }
    put(pool, "backends", backends_for(plan, place));
    put(own_pools_, name, std::move(pool));
  }

  struct NamedPlan {
    std::string name;
    Plan plan;
  };

  const Node& root_;
  Notes notes_;
  Pools pools_;
  Handles handles_;
  Names names_;
  std::vector<NamedPlan> plans_;
  Node own_pools_;
};

}  // namespace

Imported convert(const Node& root) {
  refuse_macros(root);
  return FileConversion(root).convert();
}

}  // namespace ketamux::conf::mcrouter

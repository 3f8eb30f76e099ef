#include "conf/import/mcrouter_routes.h"

#include <fmt/format.h>

namespace ketamux::conf::mcrouter {
namespace {

constexpr size_t kMostPrefixes = 1024;

struct Alias {
  RoutingPrefix prefix;
  const Node* route;
  std::vector<Entry> policies;     // without that of the empty prefix
  const Node* wildcard = nullptr;  // for all other keys

  // Null if there is none.
  [[nodiscard]] const Node* handle_for(std::string_view key) const {
    const Entry* longest = nullptr;
    for (const Entry& policy : policies) {
      if (key.starts_with(policy.key) && (longest == nullptr || policy.key.size() > longest->key.size()))
        longest = &policy;
    }
    return longest != nullptr ? longest->value.get() : wildcard;
  }
  [[nodiscard]] bool fits(const RoutingPrefix& pattern) const {
    return (pattern.region == "*" || pattern.region == prefix.region) &&
           (pattern.cluster == "*" || pattern.cluster == prefix.cluster);
  }
};

void read_policies(Alias& alias, Notes& notes) {
  const Node& route = *alias.route;
  alias.wildcard = &route;
  const Node* const type = member(route, "type");
  if (type == nullptr || type->text != "PrefixSelectorRoute") return;
  notes.check_keys(route, {"policies", "wildcard"});
  alias.wildcard = member(route, "wildcard");
  const Node* const policies = member(route, "policies");
  if (policies == nullptr) return;
  for (const Entry& policy : entries_of(*policies)) {
    if (policy.key.find("|#|") != std::string::npos)
      throw Mistake(policy.place,
                    "mcrouter matches no prefix past the hash stop |#|, and ketamux would: remove this one");
    // The empty prefix fits every key, and leaves none for the wildcard.
    if (policy.key.empty()) {
      alias.wildcard = policy.value.get();
    } else {
      alias.policies.push_back(policy);
    }
  }
}

// Of two with one prefix, the later holds.
std::vector<Alias> read_aliases(const Node& routes) {
  std::vector<Alias> aliases;
  const auto add = [&](const std::string& text, Place place, const Node& route) {
    const std::optional<RoutingPrefix> prefix = RoutingPrefix::parse(text);
    if (!prefix) throw Mistake(place, quote(text) + " is not of the form /region/cluster/");
    std::erase_if(aliases, [&](const Alias& each) { return each.prefix == *prefix; });
    if (aliases.size() == kMostPrefixes) throw Mistake(place, fmt::format("more than {} prefixes", kMostPrefixes));
    aliases.push_back({*prefix, &route});
  };
  for (const NodePtr& item : routes.items) {
    for (const NodePtr& alias : items_of(required(*item, "aliases")))
      add(text_of(*alias), alias->place, required(*item, "route"));
  }
  for (const Entry& entry : routes.entries) add(entry.key, entry.place, *entry.value);
  if (aliases.empty()) stop(routes, "expected at least one route");
  return aliases;
}

bool lead_alike(const std::vector<Alias>& aliases) {
  return std::ranges::all_of(aliases, [&](const Alias& each) { return are_alike(*each.route, *aliases[0].route); });
}

// That of the keys with no routing prefix comes first.
std::vector<Alias> aliases_of(const Node& root, const CommandLine& flags) {
  const std::optional<RoutingPrefix> chosen = flags.route_prefix();
  const RoutingPrefix own = chosen.value_or(RoutingPrefix());
  const Node* const routes = member(root, "routes");
  if (routes == nullptr) return {{own, &required(root, "route")}};
  if (member(root, "route") != nullptr) stop(*routes, "give either 'route' or 'routes'");
  std::vector<Alias> aliases = read_aliases(*routes);
  if (const auto found = std::ranges::find(aliases, own, &Alias::prefix); found != aliases.end()) {
    std::rotate(aliases.begin(), found, found + 1);
  } else if (chosen) {
    stop(*routes, fmt::format("no route has the alias {}, which --route-prefix names", quote(own.text())));
  } else if (!lead_alike(aliases)) {
    stop(*routes, fmt::format("mcrouter's command line says which of these routing prefixes is that of plain keys. "
                              "Give it, as in --flags {}",
                              quote("--route-prefix=" + aliases[0].prefix.text())));
  }
  return aliases;
}

class RoutePlanner {
 public:
  RoutePlanner(std::vector<Alias> aliases, Handles& handles, OwnPools& pools, Notes& notes)
      : aliases_(std::move(aliases)), handles_(handles), pools_(pools), notes_(notes) {
    size_t prefixes = 0;
    for (Alias& alias : aliases_) {
      read_policies(alias, notes_);
      prefixes += alias.policies.size() + (&alias == aliases_.data() ? 0 : 1);
      if (prefixes > kMostPrefixes) stop(*alias.route, fmt::format("more than {} prefixes", kMostPrefixes));
    }
    if (!lead_alike(aliases_)) pools_.share_keys();
    find_targets();
  }

  void add_plain_routes() {
    const Alias& own = aliases_.front();
    if (target_of(own, "").read == nullptr)
      notes_.add(own.route->place,
                 "keys with none of these prefixes have no pool: reads miss, and writes get an error");
    for (const Entry& policy : own.policies) add_route("", policy.key, policy.place, {&own});
  }

  void add_routing_prefixes(Place place, bool strips_unknown) {
    if (refuses_to_strip(place)) return;
    // Prefixes are plain text here, so each spelling of a wildcard needs its own routes.
    std::vector<RoutingPrefix> spellings;
    for (const Alias& alias : aliases_) spellings.push_back(alias.prefix);
    for (const Alias& alias : aliases_) spellings.push_back({"*", alias.prefix.cluster});
    for (const Alias& alias : aliases_) spellings.push_back({alias.prefix.region, "*"});
    spellings.push_back({"*", "*"});
    std::set<std::string> done;
    for (const RoutingPrefix& spelling : spellings) {
      if (done.insert(spelling.text()).second) add_spelling(spelling);
    }
    const bool has_fallback =
        std::ranges::any_of(aliases_, [](const Alias& each) { return each.prefix.cluster == "fallback"; });
    notes_.add(
        place,
        fmt::format("each alias has routes, and so has each spelling of it with * for its region, its cluster or both. "
                    "What cannot be listed stays part of a plain key: a star within a name, as in /east/app*/{}, and "
                    "prefixes that fit no alias, which mcrouter {}. If clients send one, add its route",
                    has_fallback ? ", other clusters of a region that has a fallback" : "",
                    strips_unknown ? "takes off" : "refuses"));
  }

  OwnRoutes take() { return std::move(routes_); }

 private:
  // The two differ for a detour, and are null if the handle reaches no server.
  struct Target {
    const OwnPool* read = nullptr;
    const OwnPool* written = nullptr;
  };

  void find_targets() {
    std::vector<std::pair<const Node*, Detour>> detours;
    for (const Alias& alias : aliases_) {
      const bool is_own = &alias == aliases_.data();
      std::vector<const Node*> all{alias.wildcard};
      for (const Entry& policy : alias.policies) all.push_back(policy.value.get());
      for (const Node* const handle : all) {
        if (!targets_.emplace(handle, Target()).second || handle == nullptr) continue;
        if (std::optional<Detour> detour = is_own ? std::nullopt : detour_for(*handle, handles_, notes_)) {
          detours.emplace_back(handle, std::move(*detour));
        } else if (const Plan plan = plan_for(*handle, handles_, notes_); !plan.copies.empty()) {
          const OwnPool& pool = is_own && handle == alias.wildcard ? pools_.add_default(plan, handle->place)
                                                                   : pools_.add(plan, handle->place);
          targets_[handle] = {&pool, &pool};
        }
      }
    }
    for (const auto& [handle, detour] : detours) add_detour(*handle, detour);
    for (const Alias& alias : aliases_) {
      if (alias.prefix.region != aliases_[0].prefix.region) continue;
      routes_.near_pools.insert(target_of(alias, "").read);
      for (const Entry& policy : alias.policies) routes_.near_pools.insert(target_of(alias, policy.key).read);
    }
  }

  void add_detour(const Node& handle, const Detour& detour) {
    const OwnPool* const read = pools_.holding(detour.read);
    if (read == nullptr) stop(handle, "'get' goes where no route's 'set' does, which has no equal");
    const OwnPool& written = pools_.add(detour.written, handle.place);
    targets_[&handle] = {read, &written};
    notes_.add(handle.place,
               fmt::format("this reads in {} and sends 'set' to {}. Here every write under its prefixes goes to both",
                           quote(read->name), quote(written.name)));
  }

  [[nodiscard]] const Target& target_of(const Alias& alias, std::string_view key) const {
    return targets_.at(alias.handle_for(key));
  }

  // mcrouter then hashes a key without its prefix and stores it with it.
  bool refuses_to_strip(Place place) {
    const auto keeps = [](const OwnPool& pool) {
      return pool.plan.has_server(std::mem_fn(&Server::keeps_routing_prefix));
    };
    const auto keeper = std::ranges::find_if(pools_.all(), keeps);
    if (keeper == pools_.all().end()) return false;
    if (!lead_alike(aliases_))
      throw Mistake(keeper->place,
                    "'keep_routing_prefix' has no equal, so keys with a routing prefix would move. If this pool lists "
                    "another region's proxies, remove it");
    notes_.add(place, "with 'keep_routing_prefix', keys that have a routing prefix move: it is hashed too here");
    return true;
  }

  void add_spelling(const RoutingPrefix& spelling) {
    std::vector<const Alias*> fitting;
    std::map<std::string, Place> key_prefixes;
    for (const Alias& alias : aliases_) {
      if (!alias.fits(spelling)) continue;
      fitting.push_back(&alias);
      key_prefixes.emplace("", alias.route->place);
      for (const Entry& policy : alias.policies) key_prefixes.emplace(policy.key, policy.place);
    }
    for (const auto& [key_prefix, place] : key_prefixes) add_route(spelling.text(), key_prefix, place, fitting);
  }

  // mcrouter answers from its own alias if that fits, and otherwise from any. Here the nearest pool answers.
  void add_route(const std::string& routing_prefix, const std::string& key_prefix, Place place,
                 const std::vector<const Alias*>& fitting) {
    std::vector<Target> targets;
    for (const Alias* const alias : fitting) {
      if (const Target& target = target_of(*alias, key_prefix); target.read != nullptr) targets.push_back(target);
    }
    if (targets.empty()) {
      if (!key_prefix.empty())
        throw Mistake(place, "a prefix that reaches no server has no equal: its keys would go to the wildcard's pool");
      if (target_of(aliases_[0], "").read != nullptr)
        notes_.add(place, "a routing prefix that reaches no server has no equal, and stays part of a plain key");
      return;
    }
    const auto distance = [&](const Target& target) {
      return target.read == target_of(aliases_[0], key_prefix).read ? 0
             : routes_.near_pools.contains(target.read)             ? 1
                                                                    : 2;
    };
    OwnRoute route{routing_prefix, key_prefix, place, std::ranges::min(targets, {}, distance).read};
    for (const Target& target : targets) {
      if (target.written == route.pool || std::ranges::count(route.also, target.written) != 0) continue;
      refuse_common_server(route, *target.written);
      route.also.push_back(target.written);
    }
    if (routes_.all.size() == kMostPrefixes)
      throw Mistake(place, fmt::format("with each spelling of the routing prefixes, this needs more than {} routes",
                                       kMostPrefixes));
    routes_.all.push_back(std::move(route));
  }

  void refuse_common_server(const OwnRoute& route, const OwnPool& far) {
    if (!apart_.emplace(route.pool, &far).second) return;
    std::set<std::string_view> addresses;
    const auto is_repeated = [&](const Server& server) { return !addresses.insert(server.address).second; };
    if (!route.pool->plan.has_server(is_repeated) && !far.plan.has_server(is_repeated)) return;
    throw Mistake(far.place,
                  fmt::format("{} leads to this handle and to that on line {}, which use one server in different ways. "
                              "A broadcast has no equal for that: remove one of the routes to import the rest",
                              quote(route.routing_prefix), route.pool->place.line));
  }

  std::vector<Alias> aliases_;
  Handles& handles_;
  OwnPools& pools_;
  Notes& notes_;
  std::map<const Node*, Target> targets_;
  std::set<std::pair<const OwnPool*, const OwnPool*>> apart_;
  OwnRoutes routes_;
};

}  // namespace

OwnRoutes plan_routes(const Node& root, const CommandLine& flags, Handles& handles, OwnPools& pools, Notes& notes) {
  RoutePlanner planner(aliases_of(root, flags), handles, pools, notes);
  planner.add_plain_routes();
  const Node* const routes = member(root, "routes");
  const bool strips_unknown = flags.is_on("send-invalid-route-to-default");
  if (routes != nullptr || flags.route_prefix() || strips_unknown) {
    planner.add_routing_prefixes((routes != nullptr ? *routes : required(root, "route")).place, strips_unknown);
  } else if (flags.is_given()) {
    notes.add(root.place, "with no --route-prefix, a prefix such as /*/*/ stays part of the key");
  }
  return planner.take();
}

}  // namespace ketamux::conf::mcrouter

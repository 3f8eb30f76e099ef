#include "conf/import/mcrouter_handles.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "conf/values.h"

namespace ketamux::conf::mcrouter {
namespace {

// Named handles can refer to each other, so a small file can stand for an endless tree.
constexpr size_t kDeepestHandle = 100;
constexpr size_t kMostSteps = 10'000'000;
constexpr size_t kStepsOfAHandle = 10;
constexpr size_t kMostCopies = 256;
constexpr std::array kRoles{&Reach::copies, &Reach::fallbacks, &Reach::sources, &Reach::first_level,
                            &Reach::short_lived};

void add_new(std::vector<Copy>& copies, const std::vector<Copy>& more, Place place) {
  for (const Copy& copy : more) {
    if (std::ranges::find(copies, copy) == copies.end()) copies.push_back(copy);
    if (copies.size() > kMostCopies)
      throw Mistake(place, fmt::format("this handle chooses among more than {} others", kMostCopies));
  }
}

// Takes over all but the child's copies.
void absorb(Reach& whole, const Reach& child) {
  add_new(whole.fallbacks, child.fallbacks, whole.place);
  add_new(whole.sources, child.sources, whole.place);
  add_new(whole.first_level, child.first_level, whole.place);
  add_new(whole.short_lived, child.short_lived, whole.place);
  whole.is_spread = whole.is_spread || child.is_spread;
  if (whole.shadow && child.shadow && whole.shadow != child.shadow)
    throw Mistake(child.place, "a pool can have only one mirror, so a second shadow would lose its writes");
  if (child.shadow) whole.shadow = child.shadow;
}

// `hash` has the keys `hash_func`, `salt` and `weights`. It is null if the defaults hold.
bool picks_crc32(const Node* hash, const Node* pool_weights) {
  const Node none;
  const Node& keys = hash != nullptr ? *hash : none;
  if (const Node* const salt = member(keys, "salt"); salt != nullptr && !text_of(*salt).empty())
    stop(*salt, "a salt has no equal, and without it nearly every key would move");
  const Node* const function = keys.kind == Node::Kind::scalar ? &keys : member(keys, "hash_func");
  const std::string_view usual = pool_weights != nullptr ? "WeightedCh3" : "Ch3";
  const std::string_view name = function != nullptr ? text_of(*function) : usual;
  if (!is_among(name, {"Ch3", "Crc32", "WeightedCh3"}))
    stop(keys, fmt::format("the hash {} has no equal, so keys would move. Only Ch3 and Crc32 convert", quote(name)));
  if (name != "WeightedCh3") return name == "Crc32";
  const bool has_own_weights = pool_weights == nullptr || member(keys, "weights") != nullptr;
  for (const NodePtr& weight : items_of(has_own_weights ? required(keys, "weights") : *pool_weights)) {
    if (number_of(*weight) != 1) stop(*weight, "a weight other than 1 has no equal, so keys would move");
  }
  return false;
}

// How much of [0, whole) a range covers. mcrouter's default is nothing.
double part_covered(const Node& shadow, std::string_view key, double whole) {
  const Node* const range = member(shadow, key);
  if (range == nullptr) return 0;
  if (items_of(*range).size() != 2) stop(*range, "expected two numbers");
  const auto end = [&](size_t which) { return std::clamp(number_of(*range->items[which]), 0.0, whole); };
  return std::max(end(1) - end(0), 0.0) / whole;
}

// Shards that each have n single servers in one `role` make n copies: of their first servers, their second, and so on.
std::vector<Copy> copies_across(const std::vector<Reach>& shards, std::vector<Copy> Reach::*role, bool uses_crc32,
                                const Node& at) {
  std::vector<Copy> copies;
  for (const Copy& first : shards.front().*role) copies.push_back({first.name, {}, uses_crc32});
  const auto is_one_server = [](const Copy& copy) { return !copy.is_sharded() && !copy.is_each; };
  for (const Reach& shard : shards) {
    const std::vector<Copy>& own = shard.*role;
    if (own.size() != copies.size() || !std::ranges::all_of(own, is_one_server) || shard.shadow)
      stop(at,
           "a HashRoute over anything but single servers, or equal groups of them, has no equal, so keys would move");
    for (size_t i = 0; i < own.size(); ++i) copies[i].servers.push_back(own[i].servers[0]);
  }
  return copies;
}

[[noreturn]] void refuse_handle(const std::string& type, const Node& at) {
  static const std::map<std::string, std::string_view> hints{
      {"MigrateRoute", " until it has ended. Keep the side that is in use; a reload to the other then warms it up"},
      {"PrefixSelectorRoute", " anywhere but at the top of a route, written out, which is all that mcrouter takes"},
  };
  if (!type.ends_with("Route")) stop(at, "no route handle is named " + quote(type));
  const auto hint = hints.find(type);
  stop(at, fmt::format("the handle {} has no equal{}", quote(type),
                       hint != hints.end() ? hint->second : ", and without it keys may move or writes be lost"));
}

}  // namespace

bool Copy::is_sharded() const { return servers.size() > 1 || (!is_each && !servers[0]->discovery.empty()); }

bool Copy::operator==(const Copy& other) const {
  return uses_crc32 == other.uses_crc32 && is_each == other.is_each &&
         std::ranges::equal(servers, other.servers, {}, &Server::address, &Server::address);
}

bool is_read(std::string_view operation) { return is_among(operation, {"get", "gets", "gat", "gats"}); }

Handles::Handles(const Node& root, Pools& pools, Notes& notes) : pools_(pools), notes_(notes) {
  if (const Node* const named = member(root, "named_handles")) {
    for (const Entry& entry : named->entries) define(entry.key, *entry.value);
  }
  for (const char* key : {"named_handles", "route", "routes"}) {
    if (const Node* const handles = member(root, key)) collect_names(*handles);
  }
}

// A handle or pool with a name can be used by that name wherever it is written out.
void Handles::collect_names(const Node& node) {
  const Node* const type = member(node, "type");
  const Node* const name = member(node, "name");
  if (type != nullptr && type->text == "Pool") pools_.define(node);
  if (type != nullptr && name != nullptr && name->kind == Node::Kind::scalar) define(name->text, node);
  for (const NodePtr& item : node.items) collect_names(*item);
  for (const Entry& entry : node.entries) {
    if (type != nullptr && entry.key == "pool" && entry.value->kind == Node::Kind::map) {
      pools_.define(*entry.value);
    } else {
      collect_names(*entry.value);
    }
  }
}

// mcrouter would use whichever it happens to build first, for both.
void Handles::define(const std::string& name, const Node& handle) {
  const Node& first = *named_.emplace(name, &handle).first->second;
  if (!are_alike(first, handle))
    stop(handle, fmt::format("the handle {} is defined otherwise on line {}", quote(name), first.place.line));
}

void Handles::spend(const Node& at, size_t steps) {
  steps_ += steps;
  if (steps_ > kMostSteps) stop(at, "the routes are too large, with every named handle written out");
}

Reach Handles::reach(const Node& handle, std::string_view operation) {
  operation_ = operation;
  return follow_one(handle);
}

std::vector<Reach> Handles::follow(const Node& node) {
  if (++depth_ > kDeepestHandle)
    stop(node, fmt::format("this handle refers to itself, or is nested more than {} deep", kDeepestHandle));
  spend(node, kStepsOfAHandle + node.entries.size() + node.text.size() / kStepsOfAHandle);
  std::vector<Reach> all;
  if (node.kind == Node::Kind::list) {
    for (const NodePtr& item : node.items) std::ranges::move(follow(*item), std::back_inserter(all));
  } else if (node.kind == Node::Kind::scalar) {
    all = follow_text(node);
  } else {
    // An object with nothing but a name stands for the handle of that name.
    const bool only_refers = member(node, "type") == nullptr && member(node, "name") != nullptr;
    all = only_refers ? follow(required(node, "name")) : follow_type(text_of(required(node, "type")), node);
  }
  --depth_;
  return all;
}

std::vector<Reach> Handles::follow_text(const Node& node) {
  if (const auto found = named_.find(node.text); found != named_.end()) return follow(*found->second);
  const size_t bar = node.text.find('|');
  if (bar == std::string::npos) return follow_type(node.text, {Node::Kind::list, node.place});
  return follow_type(node.text.substr(0, bar), scalar_at(node.place, node.text.substr(bar + 1)));
}

std::vector<Reach> Handles::follow_type(const std::string& type, const Node& keys) {
  if (type == "Pool") return each_server(keys);
  if (type == "PoolRoute") return {pool_route(keys)};
  if (type == "HashRoute") return {hash_route(keys)};
  if (type == "WarmUpRoute") return {warm_up_route(keys)};
  if (type == "L1L2CacheRoute") return {two_level_route(keys)};
  if (type == "ModifyExptimeRoute") return {exptime_route(keys)};
  if (type == "ModifyKeyRoute") return {key_route(keys)};
  if (type == "MigrateRoute") return {migrate_route(keys)};
  if (is_among(type, {"OperationSelectorRoute", "PrefixPolicyRoute"})) return {operation_selector(keys)};
  if (is_among(type, {"NullRoute", "DevNullRoute", "ErrorRoute"})) return {Reach{keys.place}};
  if (is_among(type, {"FailoverRoute", "FailoverWithExptimeRoute"})) return {failover_route(type, keys)};
  if (is_among(type, {"AllSyncRoute", "AllFastestRoute", "AllInitialRoute", "AllMajorityRoute", "AllAsyncRoute",
                      "MissFailoverRoute", "RandomRoute", "LatestRoute", "LoadBalancerRoute"}))
    return {group_route(type, keys)};
  if (!is_among(type, {"LoggingRoute", "RateLimitRoute"})) refuse_handle(type, keys);
  notes_.add(keys.place, type + " has no equal, and only its target is kept");
  return {follow_one(keys.kind == Node::Kind::map ? required(keys, "target") : keys)};
}

Reach Handles::follow_one(const Node& node) {
  std::vector<Reach> all = follow(node);
  if (all.size() != 1) stop(node, fmt::format("expected one route handle, and this stands for {}", all.size()));
  if (all.front().is_member)
    stop(node, "expected one route handle, and this stands for all servers that are discovered");
  return std::move(all.front());
}

std::vector<Reach> Handles::follow_children(const Node& keys) {
  std::vector<Reach> children = follow(keys.kind == Node::Kind::map ? required(keys, "children") : keys);
  spend(keys, children.size() * std::min(children.size(), kMostCopies));
  return children;
}

std::vector<Reach> Handles::each_server(const Node& pool) {
  const ServerPool& found = pools_.find(pool);
  spend(pool, kStepsOfAHandle * found.servers.size());
  std::vector<Reach> all;
  all.reserve(found.servers.size());
  for (const Server& server : found.servers) {
    const bool is_discovered = !server.discovery.empty();
    all.push_back({.place = pool.place,
                   .copies = {Copy{found.name, {&server}, false, is_discovered}},
                   .is_member = is_discovered});
  }
  return all;
}

Reach Handles::pool_route(const Node& keys) {
  notes_.check_keys(
      keys, {"pool", "hash", "shadows"},
      {"rates", "max_outstanding", "asynclog", "asynclog_name", "pool_id", "slow_warmup", "shadow_policy"});
  const ServerPool& pool = pools_.find(keys.kind == Node::Kind::map ? required(keys, "pool") : keys);
  spend(keys, pool.servers.size());
  const Node* const hash = member(keys, "hash");
  if (hash != nullptr) notes_.check_keys(*hash, {"hash_func", "salt", "weights"}, {"tags"});
  Copy copy{pool.name};
  for (const Server& server : pool.servers) copy.servers.push_back(&server);
  copy.uses_crc32 = copy.is_sharded() && picks_crc32(hash, pool.weights);
  Reach whole{keys.place, {std::move(copy)}};
  if (const Node* const shadows = member(keys, "shadows")) {
    if (!items_of(*shadows).empty() && !std::ranges::all_of(pool.servers, &std::string::empty, &Server::discovery))
      stop(*shadows, "a shadow's share depends on the number of servers, and these are discovered");
    for (const NodePtr& shadow : items_of(*shadows))
      absorb(whole, {.place = shadow->place, .shadow = read_shadow(*shadow, pool.servers.size())});
  }
  return whole;
}

std::optional<Shadow> Handles::read_shadow(const Node& shadow, size_t servers) {
  notes_.check_keys(shadow, {"target", "index_range", "key_fraction_range"});
  const double share =
      part_covered(shadow, "index_range", static_cast<double>(servers)) * part_covered(shadow, "key_fraction_range", 1);
  const Reach target = follow_one(required(shadow, "target"));
  if (!target.short_lived.empty()) stop(shadow, "a mirror cannot change lifetimes, as ModifyExptimeRoute does here");
  if (share == 0 || target.copies.empty()) {
    notes_.add(shadow.place, "this shadow is left out: it sends nothing to any server");
    return std::nullopt;
  }
  if (target.copies.size() > 1 || target.copies[0].is_each || !target.fallbacks.empty() || target.shadow)
    stop(shadow, "only a shadow whose target is one plain pool converts");
  if (share < 1) notes_.add(shadow.place, "the mirror gets the same share of the keys as this shadow, but other keys");
  return Shadow{target.copies.front(), share};
}

Reach Handles::hash_route(const Node& keys) {
  notes_.check_keys(keys, {"children", "hash_func", "salt", "weights"}, {"tags", "error_on_empty"});
  std::vector<Reach> children = follow_children(keys);
  if (children.empty()) return {keys.place};
  const auto uses_crc32 = [&] { return picks_crc32(keys.kind == Node::Kind::map ? &keys : nullptr, nullptr); };
  if (children.size() == 1) {
    Reach& only = children.front();
    if (only.is_member) only.copies[0] = {only.copies[0].name, only.copies[0].servers, uses_crc32()};
    only.is_member = false;
    return std::move(only);
  }
  Reach whole{keys.place};
  for (const auto role : kRoles) whole.*role = copies_across(children, role, uses_crc32(), keys);
  whole.takes_all = std::ranges::all_of(children, &Reach::takes_all);
  whole.is_spread = std::ranges::any_of(children, &Reach::is_spread);
  return whole;
}

Reach Handles::operation_selector(const Node& keys) {
  if (keys.kind != Node::Kind::map) return follow_one(keys);
  notes_.check_keys(keys, {"default_policy", "operation_policies"});
  const Node* policy = member(keys, "default_policy");
  if (const Node* const policies = member(keys, "operation_policies")) {
    notes_.check_keys(*policies,
                      {"get", "gets", "gat", "gats", "set", "add", "replace", "append", "prepend", "cas", "delete",
                       "incr", "decr", "touch"},
                      {"lease-get", "lease-set", "metaget", "flushall", "flushre"});
    for (const Entry& entry : entries_of(*policies)) policy = entry.key == operation_ ? entry.value.get() : policy;
  }
  return policy == nullptr ? Reach{keys.place} : follow_one(*policy);
}

Reach Handles::group_route(const std::string& type, const Node& keys) {
  notes_.check_keys(keys, {"children"},
                    {"return_best_on_error", "failover_count", "failover_errors", "failover_policy", "failover_limit",
                     "salt", "thread_local_failover", "weights", "load_ttl_ms", "algorithm"});
  std::vector<Reach> children = follow_children(keys);
  // It goes on to its next child only for a read or a delete that missed.
  if (type == "MissFailoverRoute" && !is_read(operation_) && operation_ != "delete" && !children.empty())
    children.resize(1);
  if (children.size() > 1 && !is_read(operation_) && type.starts_with("All") && type != "AllSyncRoute")
    notes_.add(keys.place, type + " does not wait for every copy of a write, and ketamux does");
  Reach whole{keys.place};
  whole.takes_all = type.starts_with("All") || (children.size() == 1 && !children[0].is_member);
  whole.is_spread = children.size() > 1 && !is_among(type, {"MissFailoverRoute", "AllInitialRoute"});
  for (const Reach& child : children) {
    add_new(whole.copies, child.copies, whole.place);
    whole.takes_all = whole.takes_all && child.takes_all;
    absorb(whole, child);
  }
  return whole;
}

Reach Handles::failover_route(const std::string& type, const Node& keys) {
  notes_.check_keys(keys, {"children", "normal", "failover"},
                    {"failover_errors", "failover_exptime", "failover_policy", "failover_limit", "failover_tag",
                     "enable_lease_pairing", "settings"});
  std::vector<Reach> children;
  if (type == "FailoverRoute") {
    children = follow_children(keys);
  } else {
    children = {follow_one(required(keys, "normal"))};
    if (const Node* const failover = member(keys, "failover"))
      std::ranges::move(follow(*failover), std::back_inserter(children));
  }
  if (children.empty()) return {keys.place};
  if (children.front().is_member) stop(keys, "a failover among servers that are discovered has no equal");
  Reach whole = children.front();
  if (whole.copies.empty() && children.size() > 1) stop(keys, "a failover from a handle with no servers has no equal");
  whole.place = keys.place;
  for (Reach& child : std::span(children).subspan(1)) {
    if (!child.short_lived.empty()) notes_.add(child.place, "lifetimes are not changed at the servers that stand in");
    add_new(whole.fallbacks, child.copies, whole.place);
    add_new(whole.fallbacks, std::exchange(child.short_lived, {}), whole.place);
    child.is_spread = false;
    absorb(whole, child);
  }
  return whole;
}

// Writes go only to `cold`.
Reach Handles::warm_up_route(const Node& keys) {
  notes_.check_keys(keys, {"cold", "warm", "enable_metaget"}, {"exptime"});
  Reach whole = follow_one(required(keys, "cold"));
  whole.place = keys.place;
  if (is_read(operation_)) add_new(whole.sources, follow_one(required(keys, "warm")).copies, keys.place);
  return whole;
}

// Writes go only to `l1`.
Reach Handles::two_level_route(const Node& keys) {
  notes_.check_keys(keys, {"l1", "l2", "upgradingL1Exptime"}, {"ncacheExptime", "ncacheUpdatePeriod"});
  Reach first = follow_one(required(keys, "l1"));
  if (!is_read(operation_)) return first;
  Reach whole = follow_one(required(keys, "l2"));
  whole.place = keys.place;
  add_new(whole.first_level, first.copies, keys.place);
  return whole;
}

Reach Handles::exptime_route(const Node& keys) {
  notes_.check_keys(keys, {"target", "exptime", "action"});
  Reach whole = follow_one(required(keys, "target"));
  whole.place = keys.place;
  if (operation_ == "set") add_new(whole.short_lived, std::exchange(whole.copies, {}), keys.place);
  return whole;
}

// Only one that leaves the stored key alone converts. mcrouter does not read `prefix` and `suffix`.
Reach Handles::key_route(const Node& keys) {
  notes_.check_keys(keys, {"target", "set_routing_prefix", "prefix", "suffix"});
  Reach whole = follow_one(required(keys, "target"));
  const auto keeps_prefix = [](const Copy& copy) {
    return std::ranges::any_of(copy.servers, &Server::keeps_routing_prefix);
  };
  for (const auto role : kRoles) {
    if (member(keys, "set_routing_prefix") != nullptr && std::ranges::any_of(whole.*role, keeps_prefix))
      stop(keys, "'set_routing_prefix' has no equal for a pool with 'keep_routing_prefix', so keys would move");
  }
  notes_.add(keys.place, "in mcrouter this ModifyKeyRoute changes no stored key, so only its target is kept");
  return whole;
}

Reach Handles::migrate_route(const Node& keys) {
  constexpr double kUsualInterval = 3600;
  notes_.check_keys(keys, {"from", "to", "start_time", "interval"});
  const Node* const start = member(keys, "start_time");
  const Node* const interval = member(keys, "interval");
  const double length = 2 * (interval != nullptr ? number_of(*interval) : kUsualInterval);
  if (start == nullptr || number_of(*start) + length > static_cast<double>(std::time(nullptr)))
    refuse_handle("MigrateRoute", keys);
  notes_.add(keys.place, "this MigrateRoute has ended, so only its 'to' is kept");
  return follow_one(required(keys, "to"));
}

}  // namespace ketamux::conf::mcrouter

#include "conf/import/mcrouter_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "conf/values.h"
#include "ring/ring.h"

namespace ketamux::conf::mcrouter {
namespace {

constexpr std::array<std::string_view, 13> kBesidesSet{"get",    "gets",    "gat",  "gats", "add",   "replace", "cas",
                                                       "append", "prepend", "incr", "decr", "touch", "delete"};

void check_copies(const Reach& set) {
  const auto refuse = [&](const std::string& cause) { throw Mistake(set.place, cause); };
  const bool has_each = std::ranges::any_of(set.copies, &Copy::is_each);
  if (has_each && set.copies.size() > 1)
    refuse("a copy on each server that is discovered, and on others too, has no equal");
  if (!set.takes_all && (set.copies.size() > 1 || has_each))
    refuse("'set' goes to one of these children whatever its key, so a key has no place that ketamux could keep");
  if (set.copies.size() > ring::kMostReplicas) {
    refuse(fmt::format("this makes {} copies of each key, and ketamux makes at most {}, so writes would be lost",
                       set.copies.size(), ring::kMostReplicas));
  }
  std::set<bool> hashes;
  std::set<std::string> addresses;
  for (const Copy& copy : set.copies) {
    if (copy.is_sharded()) hashes.insert(copy.uses_crc32);
    for (const Server* const server : copy.servers) {
      if (!addresses.insert(server->address).second)
        throw Mistake(server->place, server->address + " has two places in one route; with only one, keys would move");
    }
  }
  if (hashes.size() > 1) refuse("these copies are placed by Ch3 and by Crc32. A pool has one hash, so keys would move");
}

void check_within(const Reach& reach, std::string_view operation, const Reach& set) {
  const auto is_home = [&](const Copy& copy) { return is_held(copy, set.copies); };
  const auto is_known = [&](const Copy& copy) { return is_home(copy) || is_held(copy, set.fallbacks); };
  if (!std::ranges::any_of(reach.copies, is_home) || !std::ranges::all_of(reach.copies, is_known) ||
      !std::ranges::all_of(reach.fallbacks, is_known)) {
    throw Mistake(
        reach.place,
        fmt::format("'{}' goes where 'set' (line {}) does not. A pool sends both to the same places, so {}", operation,
                    set.place.line, is_read(operation) ? "keys would move" : "writes would be lost"));
  }
  if (reach.shadow && reach.shadow != set.shadow) {
    throw Mistake(reach.place,
                  fmt::format("'{}' has a shadow that 'set' has not, and a mirror gets all operations", operation));
  }
}

bool reaches_all(const Reach& reach, const Reach& set) {
  const auto is_reached = [&](const Copy& copy) { return std::ranges::find(reach.copies, copy) != reach.copies.end(); };
  return (set.copies.size() == 1 && !set.copies[0].is_each) ||
         (reach.takes_all && std::ranges::all_of(set.copies, is_reached));
}

// A warm-up comes from a reload, so no single file can ask for one.
void note_sources(const Reach& get, const Reach& set, Notes& notes) {
  for (const Copy& source : get.sources) {
    if (is_held(source, set.copies)) continue;
    std::vector<std::string> addresses;
    addresses.reserve(source.servers.size());
    for (const Server* const server : source.servers) addresses.push_back('"' + server->address + '"');
    notes.add(
        get.place,
        fmt::format(
            "only the cold side of this WarmUpRoute is kept. To warm it from {}, start with "
            "'distribution: {}' and 'backends: [{}]' in this pool, and then reload with the file below and a long "
            "'warm_up'. "
            "Those servers' items then replace the cold side's, and lack the writes that mcrouter sent only there",
            quote(source.name), source.uses_crc32 ? "modula" : "furc", fmt::join(addresses, ", ")));
  }
}

std::vector<Copy> spares_of(const Reach& set) {
  std::set<std::string> addresses;
  for (const Copy& copy : set.copies) {
    for (const Server* const server : copy.servers) addresses.insert(server->address);
  }
  std::vector<Copy> spares;
  for (const Copy& copy : set.fallbacks) {
    for (const Server* const server : copy.servers) {
      if (addresses.insert(server->address).second) spares.push_back({copy.name, {server}});
    }
  }
  return spares;
}

bool holds_any(const Reach& set, const std::vector<Copy>& copies) {
  return std::ranges::any_of(copies, [&](const Copy& copy) { return is_held(copy, set.copies); });
}

// A first level only repeats what the pool has, so it can go. A WarmUpRoute makes one if `set` fills its warm side.
Reach past_first_level(Reach reach, const Reach& set) {
  if (!holds_any(set, reach.copies) && holds_any(set, reach.sources)) {
    std::ranges::copy(reach.copies, std::back_inserter(reach.first_level));
    reach.copies = std::exchange(reach.sources, {});
  }
  std::erase_if(reach.first_level, [&](const Copy& copy) { return is_held(copy, set.copies); });
  return reach;
}

void check_first_level(const Reach& get, const Reach& set, Notes& notes) {
  if (!std::ranges::all_of(set.short_lived, [&](const Copy& copy) { return is_held(copy, get.first_level); }))
    throw Mistake(set.place, "ModifyExptimeRoute has no equal here: items would live for as long as clients say");
  for (const Copy& copy : get.first_level) {
    notes.add(
        get.place,
        fmt::format(
            "the first level {} is left out, so all reads go to the pool behind it. 'near_cache' can take its load",
            quote(copy.name)));
  }
}

Plan plan_of(const Reach& set, Notes& notes) {
  Plan plan{set.copies, spares_of(set), !set.fallbacks.empty(), set.shadow};
  if (!plan.spares.empty())
    notes.add(set.place,
              "the failover's servers became spares. They stand in once a backend is ejected, not for one error");
  if (plan.copies[0].is_each) {
    notes.add(set.place, fmt::format("each server that is discovered gets every key, while there are at most {}",
                                     ring::kMostReplicas));
  }
  return plan;
}

}  // namespace

// It is one of them, or each of its servers has every key.
bool is_held(const Copy& copy, const std::vector<Copy>& holders) {
  const auto has_every_key = [&](const Server* server) {
    return std::ranges::find(holders, Copy{"", {server}, false, !server->discovery.empty()}) != holders.end();
  };
  return std::ranges::find(holders, copy) != holders.end() || std::ranges::all_of(copy.servers, has_every_key);
}

std::optional<Detour> detour_for(const Node& handle, Handles& handles, Notes& notes) {
  const Reach set = handles.reach(handle, "set");
  const Reach get = past_first_level(handles.reach(handle, "get"), set);
  if (set.copies.empty() || get.copies.empty() || holds_any(set, get.copies)) return std::nullopt;
  check_copies(set);
  check_first_level(get, set, notes);
  for (const std::string_view operation : kBesidesSet) {
    const Reach reach = handles.reach(handle, operation);
    if (!reach.copies.empty()) check_within(reach, operation, holds_any(get, reach.copies) ? get : set);
  }
  return Detour{get.copies, plan_of(set, notes)};
}

Plan plan_for(const Node& handle, Handles& handles, Notes& notes) {
  const Reach set = handles.reach(handle, "set");
  const Reach get = past_first_level(handles.reach(handle, "get"), set);
  check_copies(set);
  check_first_level(get, set, notes);
  if (get.copies.empty() && !set.copies.empty())
    throw Mistake(get.place, "'get' reaches no server here, and a pool that can only be written has no equal");
  std::vector<std::string_view> unserved;
  std::vector<std::string_view> partial;
  for (const std::string_view operation : kBesidesSet) {
    Reach reach = past_first_level(handles.reach(handle, operation), set);
    std::erase_if(reach.copies, [&](const Copy& copy) { return is_held(copy, get.first_level); });
    if (reach.copies.empty()) {
      unserved.push_back(operation);
      continue;
    }
    if (set.copies.empty())
      throw Mistake(set.place,
                    fmt::format("'set' reaches no server here and '{}' does, which has no equal", operation));
    check_within(reach, operation, set);
    if (!is_read(operation) && !reaches_all(reach, set)) partial.push_back(operation);
  }
  if (set.copies.empty()) return {};

  if (!unserved.empty())
    notes.add(handle.place,
              fmt::format("mcrouter sends these to no server, and ketamux runs them: {}", fmt::join(unserved, ", ")));
  if (!partial.empty()) {
    notes.add(handle.place,
              fmt::format("mcrouter sends these to only some copies, and ketamux to all: {}. A read can be "
                          "answered by any copy, so if clients use them, flush the servers first",
                          fmt::join(partial, ", ")));
  }
  note_sources(get, set, notes);
  Plan plan = plan_of(set, notes);
  plan.reads_in_order = plan.copies.size() > 1 && !get.is_spread;
  std::ranges::stable_sort(plan.copies, {}, [&](const Copy& copy) { return std::ranges::find(get.copies, copy); });
  return plan;
}

}  // namespace ketamux::conf::mcrouter

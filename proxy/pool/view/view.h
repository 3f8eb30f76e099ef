// The view: all that decides where a request goes. It is a plain value, in which only the permit changes. The control
// thread makes each from the one before and from the notices, and workers only read it.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "conf/config.h"
#include "proxy/backend/permit.h"
#include "proxy/freshness/floor.h"
#include "proxy/net/endpoint.h"
#include "proxy/pool/view/routed_keys.h"
#include "proxy/protocol/server_version.h"

namespace ketamux::pool {

using Time = std::chrono::steady_clock::time_point;

// A *backend* is an entry of the config. A *server* is the memcached that it leads to, at one endpoint, in one pool.
// Journals and floors are about what a server holds, so a backend that leads elsewhere has a server with a new id.
enum class ServerId : uint64_t { none };
// What all proxies call a server, by whatever address they reach it. It stands on the server's board.
using Identity = uint64_t;

enum class State : uint8_t { up, down, recovering, drained };

// Puts a pool's changes in order: a later one has a higher ordinal. The place that has had a key longest is its
// primary.
using Ordinal = uint64_t;

using LayoutPtr = std::shared_ptr<const ring::Layout>;

// A ring, with the server behind each of its members.
struct Placement {
  Placement(LayoutPtr full, std::vector<ServerId> of_members, ring::LiveSet on_ring)
      : layout(std::move(full)),
        servers(std::move(of_members)),
        live(std::move(on_ring)),
        is_full(live == layout->full()),
        ring(is_full ? layout->ring : layout->ring.rebuilt_with(live)) {}

  [[nodiscard]] bool has_layout(const ring::Layout& other) const {
    return layout.get() == &other || (layout->settings == other.settings && layout->members == other.members);
  }
  bool operator==(const Placement& other) const {
    return servers == other.servers && live == other.live && has_layout(*other.layout);
  }

  LayoutPtr layout;  // its ring gives a key's *homes*: the owners when all members are live
  std::vector<ServerId> servers;
  ring::LiveSet live;  // a spare is only while it is needed
  // These follow from the rest.
  bool is_full;
  ring::Ring ring;
};

// A way of placing keys that some proxy has used, or still uses. A server that it bypassed for a key has a floor for
// it.
struct Epoch {
  bool operator==(const Epoch&) const = default;

  std::vector<Placement> rings;            // a ring, and then its warm-ups' sources; none if only routes bypassed keys
  std::shared_ptr<const RoutedKeys> keys;  // that went to this pool; null for all
  std::unordered_map<ServerId, freshness::Floor> floors;
  std::optional<Placement> acting_homes;  // of its ring, if that lacked some of them: see PoolView
};

// An earlier ring whose owners, the *sources*, go on holding their keys for a while beside the new owners.
struct WarmUp {
  Placement sources;  // with ServerId::none for a member that cannot be one
  Time start;
  Ordinal ring_began = 0;
  Ordinal ring_ended = 0;
};

// Where the keys were before the first reload that moved any.
struct FirstHomes {
  Placement placement;
  std::shared_ptr<const RoutedKeys> keys;
};

struct ServerView {
  // By a fault, and not by the operator's wish.
  [[nodiscard]] bool is_out() const { return state == State::down || state == State::recovering; }

  conf::Address address;
  std::string name;       // of its backend
  std::string host_name;  // by which it was discovered, if its address is a number
  State state = State::up;
  std::optional<net::Endpoint> endpoint;  // none until a name has led to a server that answers
  bool is_up = true;                      // it answers, and is caught up
  Ordinal joined = 0;                     // when it last came, returned or restarted, and so may lack older items
  uint64_t last_loss = 0;                 // the tick at which its items last came to count as absent
  std::optional<Time> refilling_since;    // set for a while after a replica's return or restart: reads then copy to it
  protocol::ServerProcess process;
  protocol::ServerProcess ranked_process;  // the one that `joined` is about; another proxy may have seen it first
  std::optional<protocol::ServerVersion> version;
  bool is_proxy = false;
  bool keeps_board = false;
  Identity identity = 0;  // below 2^52, since it also shifts CAS tokens: see Place
};

struct PoolView;

// What follows from the notices of all proxies, this one's included.
struct Standing {
  bool operator==(const Standing&) const = default;

  std::vector<Epoch> epochs;
  std::unordered_map<ServerId, freshness::Floor> floors_over_all;
  std::vector<std::shared_ptr<const PoolView>> rivals;  // the other rings that are in use
  // The servers for which a journal may stand in, since all proxies know that this one may keep writes from them.
  std::set<ServerId> owed;
  std::set<ServerId> behind;  // back in service, while some proxy has yet to work off its journal
  std::shared_ptr<const backend::Permit> permit = std::make_shared<backend::Permit>();
  bool is_alone = true;       // no other proxy writes to the servers
  bool is_cut_off = false;    // it has no permit, and no server answers; otherwise requests wait for one
  bool has_disputes = false;  // there are rivals, or contested keys
  bool is_settling = false;   // that should be over in a moment, so the writes of disputed keys wait
};

struct PoolView {
  // Whether a key can have more than one place.
  [[nodiscard]] bool spreads_keys() const { return placement.layout->settings.replicas > 1 || !warm_ups.empty(); }

  // Whether a server shifts the tokens of some of its keys and not of others, even while all are up.
  [[nodiscard]] bool shifts_tokens_by_key() const {
    return first_homes && first_homes->placement.layout->settings.replicas == 1;
  }

  Placement placement;
  std::shared_ptr<const RoutedKeys> keys;
  std::unordered_map<ServerId, ServerView> servers;  // the members, and the removed ones that are still sources
  std::vector<WarmUp> warm_ups;                      // the oldest first
  Ordinal ring_began = 0;
  Ordinal copied_up_to = 0;               // the copier has filled the followers that the changes up to this one brought
  std::set<Identity> left_behind;         // drained servers whose warm-up ended before they had given all their items
  std::optional<FirstHomes> first_homes;  // see Place::cas_offset
  // While members are drained: the ring with all others up. Its owners are the keys' *acting homes*, which keep their
  // items through an outage as homes do.
  std::optional<Placement> acting_homes;
  // Since the start, some key has had two homes, whose CAS tokens may be alike.
  bool has_changed_homes = false;
  uint64_t ring_version = 0;  // proxies with the same file take the ring with the highest
  std::shared_ptr<const Standing> standing = std::make_shared<Standing>();
};

// Null if they are all on the ring, or there are none.
inline const Placement* displaced_acting_homes(const PoolView& view) {
  return view.acting_homes && view.acting_homes->live != view.placement.live ? &*view.acting_homes : nullptr;
}

// The servers that are up, and on the ring of this placement of the view.
inline std::set<ServerId> serving_in(const PoolView& view, const Placement& placement) {
  std::set<ServerId> servers;
  for (size_t i = 0; i < placement.servers.size(); ++i) {
    const ServerId id = placement.servers[i];
    if (placement.live[i] && id != ServerId::none && view.servers.at(id).is_up) servers.insert(id);
  }
  return servers;
}

// Those that are up, and are owners or sources.
inline std::set<ServerId> serving(const PoolView& view) {
  std::set<ServerId> servers = serving_in(view, view.placement);
  for (const WarmUp& warm_up : view.warm_ups) servers.merge(serving_in(view, warm_up.sources));
  return servers;
}

// The highest that it has.
inline Ordinal last_ordinal(const PoolView& view) {
  Ordinal last = std::max(view.ring_began, view.copied_up_to);
  for (const auto& entry : view.servers) last = std::max(last, entry.second.joined);
  for (const WarmUp& warm_up : view.warm_ups) last = std::max(last, warm_up.ring_ended);
  return last;
}

// Whether a member that is to serve does not.
inline bool has_member_out(const PoolView& view) {
  return std::ranges::any_of(view.placement.servers, [&](ServerId id) {
    return !view.servers.at(id).is_up && view.servers.at(id).state != State::drained;
  });
}

// With replicas, a key can also gain an owner with no warm-up, as when a dead server is drained.
inline bool has_unfilled_owners(const PoolView& view) {
  return view.warm_ups.empty() && view.ring_began > view.copied_up_to && !has_member_out(view);
}

// Whether a follower may lack idle items that the copier has yet to bring.
inline bool has_copies_due(const PoolView& view) {
  if (!view.warm_ups.empty()) return last_ordinal(view) > view.copied_up_to;
  return has_unfilled_owners(view) || std::ranges::any_of(view.servers, [&](const auto& each) {
           return each.second.is_up && each.second.state == State::up && each.second.joined > view.copied_up_to;
         });
}

// Whether a source has been out since its warm-up began. The owners then come before it, and may lack what it has.
inline bool has_lost_rank(const PoolView& view, ServerId id) {
  const ServerView& server = view.servers.at(id);
  return std::ranges::any_of(view.warm_ups, [&](const WarmUp& each) {
    return std::ranges::count(each.sources.servers, id) != 0 && (!server.is_up || server.joined > each.ring_ended);
  });
}

// Whether every key has the same places in both, in the same order.
inline bool has_same_places(const PoolView& last, const PoolView& next) {
  const auto is_unchanged = [&](const auto& entry) {
    const auto before = last.servers.find(entry.first);
    return before != last.servers.end() && before->second.is_up == entry.second.is_up &&
           before->second.joined == entry.second.joined;
  };
  return last.placement == next.placement && last.acting_homes == next.acting_homes &&
         last.ring_began == next.ring_began && !last.keys->differs_from(*next.keys) &&
         std::ranges::all_of(next.servers, is_unchanged) &&
         std::ranges::equal(last.warm_ups, next.warm_ups, {}, &WarmUp::sources, &WarmUp::sources);
}

struct View {
  // Null if there is none of that name.
  [[nodiscard]] std::shared_ptr<const PoolView> pool_named(std::string_view name) const {
    const size_t index = config->pool_named(name);
    return index == conf::Config::kNoPool ? nullptr : pools[index];
  }

  std::shared_ptr<const conf::Config> config;
  std::vector<std::shared_ptr<const PoolView>> pools;  // in the config's order
};

}  // namespace ketamux::pool

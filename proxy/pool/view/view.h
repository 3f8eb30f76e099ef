// The view: all that decides where a request goes. It is a plain value, with no pointer to anything that changes. The
// control thread makes each from the one before, and workers only read it.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "conf/config.h"
#include "proxy/freshness/floor.h"
#include "proxy/net/endpoint.h"
#include "proxy/pool/view/routed_keys.h"
#include "proxy/protocol/server_version.h"

namespace ketamux::pool {

using Time = std::chrono::steady_clock::time_point;

// A *backend* is an entry of the config. A *server* is the memcached that it leads to, at one endpoint, in one pool.
// Journals and floors are about what a server holds, so a backend that leads elsewhere has a server with a new id.
// No two processes give out the same id, so that a view means the same to all who read it.
enum class ServerId : uint64_t { none };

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

// A time that is over, and the floors that were laid at its end.
struct Epoch {
  Placement placement;
  std::vector<Placement> sources;  // of the warm-ups that lasted through all of it
  std::shared_ptr<const RoutedKeys> keys;
  std::unordered_map<ServerId, freshness::Floor> floors;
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
  conf::Address address;
  std::string name;       // of its backend
  std::string host_name;  // by which it was discovered, if its address is a number
  State state = State::up;
  std::optional<net::Endpoint> endpoint;  // none until a name has led to a server that answers
  bool is_up = true;                      // it answers, and is caught up
  freshness::Floor floor_over_all;
  uint32_t last_overflow = 0;  // the serial of the last floor over all that its journal asked for, even if that is void
  uint32_t last_serial = 0;    // no floor of it has had a higher one
  Ordinal joined = 0;          // when it last came, returned or restarted, and so may lack older items
  std::optional<Time> refilling_since;  // set for a while after a replica's return or restart: reads then copy to it
  protocol::ServerProcess process;
  std::optional<protocol::ServerVersion> version;
  bool is_proxy = false;
  uint64_t cas_offset = 0;  // see Place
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
  std::vector<Epoch> past;                           // the newest first
  std::vector<WarmUp> warm_ups;                      // the oldest first
  Ordinal ring_began = 0;
  std::optional<FirstHomes> first_homes;  // see Place::cas_offset
  // Since the start, some key has had two homes, whose CAS tokens may be alike.
  bool has_changed_homes = false;
  // Other proxies use its servers, and are not in a fleet with this one. Then no item may be taken from a place that
  // their deletes could have missed: reads copy nothing, and the first miss stands.
  bool has_other_proxies = false;
};

// Whether every key has the same places in both, in the same order.
inline bool has_same_places(const PoolView& last, const PoolView& next) {
  const auto is_unchanged = [&](const auto& entry) {
    const auto before = last.servers.find(entry.first);
    return before != last.servers.end() && before->second.is_up == entry.second.is_up &&
           before->second.joined == entry.second.joined;
  };
  return last.placement == next.placement && last.ring_began == next.ring_began &&
         !last.keys->differs_from(*next.keys) && std::ranges::all_of(next.servers, is_unchanged) &&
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
  // Set if this is a *bridge*: the step between two views of a fleet, in which some members may be in either. Keys
  // whose places differ between the two are not written, and are read only at the places that both have.
  std::shared_ptr<const View> bridge_to;
};

}  // namespace ketamux::pool

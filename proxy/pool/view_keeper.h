// One worker's hold on one pool's view: the links to its servers, and the hand-over from each view to the next.
//
// A worker routes by a new view at once. It has *adopted* the view when its earlier writes and copies have ended, or
// are in doubt. If keys have several places before or after the change, new writes wait until every worker has adopted
// it, so that none can cross a copy that is made under the other view. In a fleet, a bridge sees to that instead.
#pragma once

#include <span>

#include "proxy/pool/link.h"
#include "proxy/pool/view/places.h"
#include "proxy/pool/view/snapshot.h"
#include "proxy/stats/counters.h"

namespace ketamux::pool {

// What all pools of one worker share.
struct WorkerContext {
  net::ThreadContext& thread;
  size_t number;
  stats::Counters<stats::Proxy>& counters;
};

// A pool's view, with this worker's link to each of its servers. Work that has begun under it goes on under it.
struct LinkedView {
  [[nodiscard]] bool is_in_fleet() const { return permit != nullptr; }
  [[nodiscard]] bool is_bridge() const { return next_pool != pool; }
  // Tells whether the key is *crossing*: its places differ at the two ends of a bridge.
  bool find_places(std::string_view key, Places& places) const {
    places = places_of(*pool, key);
    return is_bridge() && narrow_to_bridge(places, *pool, next_pool.get(), key);
  }

  uint64_t number;
  uint32_t config_number;
  std::shared_ptr<const conf::Config> config;
  const conf::Pool& settings;
  std::shared_ptr<const PoolView> pool;
  std::shared_ptr<const PoolView> next_pool;  // the same, unless a bridge leads to another or to none
  const backend::Permit* permit;
  std::shared_ptr<freshness::ClearedKeys> cleared_keys;
  std::unordered_map<ServerId, std::shared_ptr<Link>> links;
};

class ViewKeeper {
 public:
  // A write or a copy that takes several calls. A hand-over waits for it, up to a point.
  class WriteInFlight : private base::ListNode {
   public:
    WriteInFlight(ViewKeeper& keeper, std::string_view key, uint64_t view_number, std::span<const Place> places);
    ~WriteInFlight();
    WriteInFlight(const WriteInFlight&) = delete;
    WriteInFlight& operator=(const WriteInFlight&) = delete;

    // While a placeholder of it stands at this link. If it is cut off then, the key is journalled there.
    Link* reserved_at = nullptr;

   private:
    friend class ViewKeeper;

    ViewKeeper& keeper_;
    std::string_view key_;
    uint64_t view_number_;
    std::span<const Place> places_;
  };

  ViewKeeper(WorkerContext& worker, std::shared_ptr<PoolState> state);

  // Routes by the pool with this index from now on, and begins the hand-over.
  void route_by(const Snapshot& snapshot, size_t index);
  base::Signal& handed_over() { return handed_over_; }
  // Every worker has adopted the view.
  void release_writes();
  // The pool is gone. Waiting writes are to be routed anew, and those in flight are in doubt.
  void retire();
  // Frees the links of removed servers that have nothing left to do. False if some remain.
  bool free_idle_links();
  // Nothing is in flight, though writes may be in doubt.
  [[nodiscard]] bool is_idle() const;
  [[nodiscard]] bool has_abandoned_connections() const;

  [[nodiscard]] const std::shared_ptr<const LinkedView>& current() const { return current_; }
  // Whether the routes that were in effect under this config still are.
  [[nodiscard]] bool is_routed_by(uint32_t config_number) const {
    return config_number == current_->config_number && cut_off_below_ != kAllViews;
  }
  // A hand-over has stopped waiting for the writes under this view. They may send no further write.
  [[nodiscard]] bool is_cut_off(const LinkedView& view) const { return view.number < cut_off_below_; }
  // During a lone proxy's hand-over.
  [[nodiscard]] bool holds_writes() const { return holds_writes_; }
  // The empty key stands for all. When the answer may have changed, those who wait for gate_moved() are woken.
  [[nodiscard]] bool may_write(std::string_view key) const;
  base::Signal& gate_moved() { return gate_moved_; }
  // The server may yet store a copy that is on its way, for as long as the copy's placeholder lasts.
  void note_unanswered_copy(ServerId target);

  [[nodiscard]] WorkerContext& worker() const { return worker_; }
  [[nodiscard]] PoolState& state() const { return *state_; }
  [[nodiscard]] base::MemoryPool& memory() const { return worker_.thread.memory; }

 private:
  static constexpr uint64_t kAllViews = UINT64_MAX;

  std::shared_ptr<Link> link_to(ServerId id, const Snapshot& snapshot);
  base::Task<> hand_over();
  base::Task<> wait_for_earlier_writes();
  base::Task<> hand_over_in_fleet();
  void end_hand_over();
  void cut_off_below(uint64_t view_number);
  [[nodiscard]] bool is_going_out(ServerId server) const;
  [[nodiscard]] bool has_earlier_writes_to_wait_for();
  [[nodiscard]] bool has_left(ServerId server, std::string_view key) const;
  [[nodiscard]] bool stays_at(ServerId server, std::string_view key) const;

  WorkerContext& worker_;
  std::shared_ptr<PoolState> state_;
  std::shared_ptr<const LinkedView> current_;
  std::shared_ptr<const LinkedView> previous_;  // during a hand-over
  std::vector<std::shared_ptr<Link>> removed_;  // they still answer what they owe
  uint64_t cut_off_below_ = 0;
  bool holds_writes_ = false;
  base::Signal gate_moved_;
  base::ListNode writes_;
  base::Signal write_ended_;
  std::unordered_map<ServerId, net::Time> copies_may_land_until_;
  base::Signal handed_over_;
  base::TaskGroup hand_over_;
};

}  // namespace ketamux::pool

// One worker's hold on one pool's view: the links to its servers, and the hand-over from each view to the next.
//
// A worker routes by a new view at once. A key whose places change is *crossing*: its new writes and copies wait until
// every worker has *adopted* the view. A worker has done so when its earlier writes of crossing keys have ended. So no
// two writes of a key ever run under different places.
#pragma once

#include "proxy/base/task.h"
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
  [[nodiscard]] const Standing& standing() const { return *pool->standing; }
  [[nodiscard]] bool is_alone() const { return standing().is_alone; }

  uint64_t number;
  uint32_t config_number;
  std::shared_ptr<const conf::Config> config;
  const conf::Pool& settings;
  std::shared_ptr<const PoolView> pool;
  std::shared_ptr<freshness::ClearedKeys> cleared_keys;
  // The servers miss writes of other keys unnoticed, as a mirror's do. So what they hold of those is out of date, and a
  // copy or a late write could lift that over the next floor.
  std::shared_ptr<const RoutedKeys> client_keys;
  std::unordered_map<ServerId, std::shared_ptr<Link>> links;
};

// A write may have to wait out the timeout of one silent server after another, and then a hand-over.
inline net::Duration longest_wait_for_key(const conf::Pool& pool) {
  return 3 * pool.timeout + std::chrono::milliseconds(200);
}

// A server that is in service, and has missed a write.
struct Miss {
  explicit Miss(Link& its_link) : link(&its_link), waivers(its_link.journal().waivers()) {}
  static Miss record(Link& link, std::string_view key) {
    const Miss miss(link);
    link.journal().record(key);
    return miss;
  }

  Link* link;
  uint64_t waivers;  // of its journal, before that got the key
};

class ViewKeeper {
 public:
  // A write or a copy that takes several calls. A later view's hand-over waits for it if its key is crossing.
  class WriteInFlight : private base::ListNode {
   public:
    // The empty key stands for all.
    WriteInFlight(ViewKeeper& keeper, std::string_view key) : keeper_(keeper), key_(key) { append_to(keeper.writes_); }
    ~WriteInFlight() {
      unlink();
      if (!keeper_.handed_over_.is_raised()) keeper_.write_ended_.pulse();
    }
    WriteInFlight(const WriteInFlight&) = delete;
    WriteInFlight& operator=(const WriteInFlight&) = delete;

    Link* ahead_of_followers = nullptr;  // the primary, once it has been sent commands that they are to follow

   private:
    friend class ViewKeeper;

    ViewKeeper& keeper_;
    std::string_view key_;
    uint64_t view_ = keeper_.current_->number;
  };

  ViewKeeper(WorkerContext& worker, std::shared_ptr<PoolState> state);

  // Routes by the pool with this index from now on, and begins the hand-over.
  void route_by(const Snapshot& snapshot, size_t index);
  // The pool is gone. Waiting writes are to be routed anew, and the hand-over waits for all that are in flight.
  void retire();
  base::Signal& handed_over() { return handed_over_; }
  // Every worker has adopted the view.
  void release_writes();
  // The process is ending. What is in flight fails, and is in the journals when this returns.
  void give_up();
  // Frees the links of removed servers that have nothing left to do. False if some remain.
  bool free_idle_links();
  // Nothing is in flight, though writes may be in doubt.
  [[nodiscard]] bool is_idle() const;
  [[nodiscard]] bool has_abandoned_connections() const;

  [[nodiscard]] const std::shared_ptr<const LinkedView>& current() const { return current_; }
  [[nodiscard]] bool is_retired() const { return is_retired_; }
  // Whether the routes that were in effect under this config still are.
  [[nodiscard]] bool is_routed_by(uint32_t config_number) const {
    return config_number == current_->config_number && !is_retired_;
  }
  // To another pool, since that config.
  [[nodiscard]] bool may_have_lost(std::string_view key, uint32_t config_number) const {
    return config_number < lost_keys_in_ && !current_->pool->keys->covers(key);
  }
  // While this is false, no key is crossing or disputed, and no primary holds a placeholder.
  [[nodiscard]] bool is_changing() const { return is_changing_; }
  // True for some seconds after a follower may have become primary, or another process may have claimed one.
  [[nodiscard]] bool primaries_may_hold_placeholders() const { return primaries_may_hold_placeholders_; }
  // Tells whether the key is crossing.
  bool find_places(std::string_view key, Places& places) const;
  // The empty key stands for all. When these answers may have changed, those who wait for gate_moved() are woken.
  [[nodiscard]] bool may_read(std::string_view /*key*/) const { return !awaits_permit(); }
  [[nodiscard]] bool may_write(std::string_view key) const {
    return !awaits_permit() && (!is_changing_ || is_retired_ || !(is_crossing(key) || is_settling(key)));
  }
  // A crossing key may be copied to places that it had before too, since every write fills those from the same primary.
  [[nodiscard]] bool may_copy_to(std::span<const ServerId> targets, std::string_view key) const;
  [[nodiscard]] bool has_one_primary(std::string_view key) const;  // not while a working one hands over
  base::Signal& gate_moved() { return gate_moved_; }
  [[nodiscard]] bool awaits_permit() const {
    const Standing& standing = current_->standing();
    return !standing.permit->seems_to_hold(worker_.thread.loop.now()) && !standing.is_cut_off && !is_retired_;
  }
  // A write that these servers have missed is confirmed only when a crash could no longer bring their old values to
  // light, and no other proxy believes those. False if that takes too long, or the others may have gone on without it.
  base::Task<bool> wait_until_owed(const LinkedView& began, std::span<const Miss> misses, std::string_view key);

  [[nodiscard]] WorkerContext& worker() const { return worker_; }
  [[nodiscard]] PoolState& state() const { return *state_; }
  [[nodiscard]] const std::shared_ptr<PoolState>& shared_state() const { return state_; }
  [[nodiscard]] base::MemoryPool& memory() const { return worker_.thread.memory; }

 private:
  void link_servers(LinkedView& next, const Snapshot& snapshot);
  std::shared_ptr<Link> link_to(ServerId id, const Snapshot& snapshot);
  void begin_hand_over();
  base::Task<> hand_over();
  void note_state();
  [[nodiscard]] Change change() const;
  [[nodiscard]] bool is_settling(std::string_view key) const;
  [[nodiscard]] bool is_crossing(std::string_view key) const;
  [[nodiscard]] bool may_keep_doubted(ServerId server, std::string_view key) const;
  template <typename Visit>
  void for_each_link(Visit visit) const;
  template <typename Visit>
  void for_each_write(Visit visit);

  WorkerContext& worker_;
  std::shared_ptr<PoolState> state_;
  std::shared_ptr<const LinkedView> current_;
  std::shared_ptr<const PoolView> previous_;    // if keys may be crossing, until all workers have adopted the current
  std::vector<std::shared_ptr<Link>> removed_;  // they still answer what they owe
  bool is_changing_ = false;
  bool primaries_may_hold_placeholders_ = false;
  bool is_placeholder_timer_due_ = false;
  uint32_t lost_keys_in_ = 0;  // the last config whose routes took keys away
  bool is_retired_ = false;
  std::unique_ptr<net::Timer> placeholders_gone_;
  base::Signal gate_moved_;
  base::ListNode writes_;
  base::Signal write_ended_;
  base::Signal handed_over_;
  base::TaskGroup hand_over_;
};

}  // namespace ketamux::pool

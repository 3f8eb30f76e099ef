// The items of one model memcached, their CAS numbers, and what happens to them unasked.
#pragma once

#include <unordered_map>

#include "tests/simulation/personality.h"

namespace ketamux::simulation {

struct Item {
  std::string value;
  uint32_t flags = 0;
  int64_t expires = 0;  // a date by its server's clock, or 0 for never
  uint64_t cas = 0;
  bool was_renumbered = false;
  bool is_stale = false;           // the meta flag X
  bool is_being_recached = false;  // a client has had the flag W, so the others get Z
};

class ItemStore {
 public:
  // Hears what happens to items unasked.
  class Watcher {
   public:
    virtual void on_stored(std::string_view key, std::string_view body) = 0;
    virtual void on_evicted(std::string_view key) = 0;
    virtual void on_renumbered(std::string_view key) = 0;

   protected:
    ~Watcher() = default;
  };
  // As `stats` shows them.
  struct Counters {
    bool is_moving_slab = false;
    size_t rescues = 0;
    size_t slabs_moved = 0;
    size_t recaches = 0;
    size_t evictions = 0;
  };

  ItemStore(World& world, Watcher& watcher, const Personality& personality, Duration age);

  Item* find(std::string_view key);
  void put(std::string_view key, Item item);
  bool erase(std::string_view key);
  void clear() { items_.clear(); }
  void renumber(std::string_view key, Item& item);
  // After its value was read: extstore may bring it back into memory.
  void note_read(std::string_view key, Item& item);
  Watcher& watcher() { return watcher_; }

  // Its clock ticks once a second, counted from its start.
  [[nodiscard]] int64_t uptime() const { return (world_.now() - started_) / 1s; }
  [[nodiscard]] int64_t date() const { return World::date_at(started_) + uptime(); }
  [[nodiscard]] int64_t expiry_for(int64_t exptime) const;
  // Or -1.
  [[nodiscard]] int64_t seconds_left(const Item& item) const;
  [[nodiscard]] Time end_of(const Item& item) const;

  void evict(std::string_view key);
  void evict_some();
  // Until `end` there is no room for a value of at most `largest_refused` bytes.
  void run_full(Time end, size_t largest_refused);
  [[nodiscard]] bool has_room_for(size_t bytes) const {
    return world_.now() >= full_until_ || bytes > largest_refused_;
  }

  // A slab move rescues items while it runs, and counts them only at its end.
  void begin_slab_move() { counters_.is_moving_slab = true; }
  void rescue(size_t one_in);
  void end_slab_move();

  // Some may have expired.
  [[nodiscard]] std::vector<std::string> keys() const;
  [[nodiscard]] size_t size() const { return items_.size(); }
  [[nodiscard]] const Counters& counters() const { return counters_; }

 private:
  struct KeyHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  void renumber_unasked(std::string_view key, Item& item);

  World& world_;
  Watcher& watcher_;
  Personality personality_;
  Time started_;
  std::unordered_map<std::string, Item, KeyHash, std::equal_to<>> items_;
  std::array<uint64_t, 2> last_cas_{};  // the second is that of a proxy's other server
  Counters counters_;
  size_t uncounted_rescues_ = 0;
  Time full_until_;
  size_t largest_refused_ = 0;
};

}  // namespace ketamux::simulation

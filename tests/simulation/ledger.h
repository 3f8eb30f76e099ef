// Everything that the clients did and saw, and the promise that it is held against.
//
// A value is "<origin * 1000 + increments> <key> <padding>", where the origin is the operation that stored it.
#pragma once

#include <deque>

#include "tests/simulation/world.h"

namespace ketamux::simulation {

// A server that has no room for anything smaller still takes all that clients store.
constexpr size_t kSmallestValue = 16;

struct Operation;

struct Key {
  std::string name;
  int lifetime;  // in seconds, or 0: every command gives the key the same, so that a copy's can be checked
  std::vector<const Operation*> writes;  // in the order sent
};

struct Operation {
  static constexpr uint64_t kOpen = UINT64_MAX;

  size_t id;
  size_t client;
  const Key* key;
  uint64_t sent;
  Time sent_at;
  uint64_t ended = kOpen;
  Time ended_at;
  bool may_be_near = false;  // of a read: a near cache may answer it
  bool overwrites = false;   // no earlier value may be read after it: set, delete, any store that won, a failed write
  bool removes = false;      // the key may be absent after it: delete, flush_all, a failed write
  bool is_unconfirmed = false;  // it failed in a fleet, and may take effect at any time
  bool may_race = false;        // in a fleet: it may reach a key's places in another order than a write beside it
  bool is_conditional = false;
  bool was_refused = false;                  // the proxy said that it changed nothing
  bool was_read = false;                     // of a store: someone saw its value
  bool was_swapped = false;                  // of a store: a cas replaced its value
  bool was_strict = false;                   // it began and ended while no item could be lost
  uint64_t saw = 0;                          // the number in the value that an increment returned
  std::vector<const Operation*> increments;  // of its value
};

class Ledger {
 public:
  static constexpr uint64_t kIncrements = 1000;

  explicit Ledger(World& world) : world_(world) {}

  // Clients are numbered in this order.
  void add_client(std::string proxy) { proxies_.push_back(std::move(proxy)); }
  // Reads of these keys may then miss another proxy's write for so long.
  void allow_near_cache(std::vector<std::string> prefixes, Duration ttl) {
    near_prefixes_ = std::move(prefixes);
    near_ttl_ = ttl;
  }

  Key& add_key(std::string name, int lifetime) { return keys_.emplace_back(Key{std::move(name), lifetime}); }
  // What a flush_all is booked under.
  Key& all_keys() { return all_keys_; }
  Operation& begin(size_t client, Key& key, bool writes);
  void end(Operation& operation);

  // While it is strict, no request may fail and no item may be lost. That covers what is sent from now on.
  void be_strict() { strict_since_ = clock_; }
  void allow_losses() { strict_since_ = Operation::kOpen; }
  [[nodiscard]] bool is_strict_for(const Operation& operation) const { return operation.sent > strict_since_; }

  // Each fails the run if the operation should not have come out so.
  void book_hit(const Operation& reader, uint64_t number);
  void book_increment(Operation& increment, uint64_t number);
  void book_swap(const Operation& cas, uint64_t replaced_number);
  void book_miss(const Operation& reader);
  static void book_refusal(Operation& write);

  // For the end of a run, when it is known which writes failed.
  void check_misses() const;
  // Of a new key, to which only adds were sent, all at once. True if exactly one had to win.
  bool check_contest(const Key& lock) const;
  [[nodiscard]] bool may_have_flushed() const;

 private:
  [[nodiscard]] bool may_be_removed_between(const Operation& store, const Operation& reader) const;
  [[nodiscard]] bool may_be_hidden_by_near_cache(const Operation& write, const Operation& reader) const;

  World& world_;
  std::vector<std::string> proxies_;  // of each client
  std::vector<std::string> near_prefixes_;
  Duration near_ttl_{};
  std::deque<Operation> operations_;
  std::deque<Key> keys_;
  Key all_keys_{"", 0};
  std::vector<std::pair<const Operation*, const Operation*>> unexplained_misses_;  // a store, and who missed it
  uint64_t clock_ = 0;
  uint64_t strict_since_ = Operation::kOpen;
};

}  // namespace ketamux::simulation

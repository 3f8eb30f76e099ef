// The histories of all keys. Clients book their operations here, and the witness the troubles.
#pragma once

#include <deque>
#include <unordered_map>

#include "tests/simulation/history.h"

namespace ketamux::simulation {

class Ledger {
 public:
  explicit Ledger(World& world) : world_(world) {}

  // Plain reads of these keys may then miss another proxy's write for so long.
  void allow_near_cache(std::vector<std::string> prefixes, Duration ttl) {
    near_prefixes_ = std::move(prefixes);
    near_ttl_ = ttl;
  }
  [[nodiscard]] Duration near_ttl_of(const Key& key) const;

  Key& add_key(std::string name);
  std::deque<Key>& keys() { return keys_; }
  // A flush_all has no key.
  Operation& begin(size_t client, size_t machine, Verb verb, Key* key);
  void end(Operation& operation, Result result);
  // Each gives null if there is none.
  Key* find_key(std::string_view name);
  Operation* find(size_t id) { return id < operations_.size() ? &operations_[id] : nullptr; }

  // From now on no failure or change excuses a loss, since replicas or a warm-up are to prevent it. Nor may a request
  // fail, unless it was sent before `delay` from now.
  void be_strict(Duration delay = {}) { strict_since_ = world_.now() + delay; }
  void allow_losses() { strict_since_ = kNever; }
  [[nodiscard]] bool allows_losses() const { return strict_since_ == kNever; }
  [[nodiscard]] bool is_strict_for(const Operation& operation) const { return operation.sent >= strict_since_; }

  // For the end of a run.
  void check() const;
  [[nodiscard]] bool may_have_flushed() const { return may_have_flushed_; }

  std::function<void(Key& key)> on_key;
  std::function<void(Operation& operation)> on_end;

 private:
  World& world_;
  std::vector<std::string> near_prefixes_;
  Duration near_ttl_{};
  std::deque<Operation> operations_;
  std::deque<Key> keys_;
  std::unordered_map<std::string_view, Key*> keys_by_name_;
  std::vector<const Operation*> flushes_;
  Time strict_since_ = kNever;
  bool may_have_flushed_ = false;
};

}  // namespace ketamux::simulation

#include "tests/simulation/ledger.h"

#include <algorithm>

namespace ketamux::simulation {
namespace {

// It implies that `a` has the lower id, which lets searches from the newest write stop early.
bool precedes(const Operation& a, const Operation& b) {
  return a.ended < b.sent || (a.client == b.client && a.id < b.id);
}

}  // namespace

Operation& Ledger::begin(size_t client, Key& key, bool writes) {
  Operation& operation = operations_.emplace_back(Operation{operations_.size(), client, &key, ++clock_, world_.now()});
  if (writes) key.writes.push_back(&operation);
  return operation;
}

void Ledger::end(Operation& operation) {
  operation.ended = ++clock_;
  operation.ended_at = world_.now();
  operation.was_strict = is_strict_for(operation);
}

void Ledger::book_hit(const Operation& reader, uint64_t number) {
  const size_t id = number / kIncrements;
  require(id < operations_.size() && operations_[id].key == reader.key, "a client got another key's value");
  Operation& origin = operations_[id];
  require(!precedes(reader, origin), "a read saw a write that came after it");
  require(!origin.was_refused, "operation {} read the value of {}, which was refused", reader.id, id);
  origin.was_read = true;
  if (origin.is_unconfirmed) return;

  const auto require_not_after = [&](const Operation& write) {
    require(!precedes(write, reader) || may_be_hidden_by_near_cache(write, reader),
            "stale: operation {} read {} from {}, after {}", reader.id, reader.key->name, id, write.id);
  };
  for (const Key* key : {reader.key, &std::as_const(all_keys_)}) {
    for (auto write = key->writes.rbegin(); write != key->writes.rend() && (*write)->id > id; ++write) {
      if ((*write)->overwrites && precedes(origin, **write)) require_not_after(**write);
    }
  }
  for (const Operation* increment : origin.increments) {
    if (increment->saw > number) require_not_after(*increment);
  }
}

bool Ledger::may_be_hidden_by_near_cache(const Operation& write, const Operation& reader) const {
  const auto is_prefix = [&](const std::string& prefix) { return reader.key->name.starts_with(prefix); };
  return reader.may_be_near && proxies_[write.client] != proxies_[reader.client] &&
         reader.sent_at < write.ended_at + near_ttl_ && std::ranges::any_of(near_prefixes_, is_prefix);
}

void Ledger::book_increment(Operation& increment, uint64_t number) {
  book_hit(increment, number - 1);
  Operation& origin = operations_[(number - 1) / kIncrements];
  // A set that is still on its way may overwrite the increment at a later place.
  if (origin.is_unconfirmed || (origin.may_race && !origin.is_conditional && !precedes(origin, increment))) return;
  // A write that has failed, or a delete that is under way, may have removed the item at its first place alone while an
  // increment was being copied on.
  const auto may_remove_in_part = [&](const Operation* write) {
    return write->id > origin.id &&
           (write->is_unconfirmed || (write->may_race && write->removes && !precedes(*write, increment)));
  };
  auto& others = origin.increments;
  const auto is_duplicate = [&](const Operation* other) {
    return other->saw == number &&
           (precedes(*other, increment) || std::ranges::none_of(increment.key->writes, may_remove_in_part));
  };
  require(std::ranges::none_of(others, is_duplicate), "increment {} was counted twice", increment.id);
  increment.saw = number;
  others.push_back(&increment);
}

// After a restart or a failover an outdated token can match by chance.
void Ledger::book_swap(const Operation& cas, uint64_t replaced_number) {
  if (!is_strict_for(cas)) return;
  book_hit(cas, replaced_number);
  require(!std::exchange(operations_[replaced_number / kIncrements].was_swapped, true),
          "cas {} replaced a value that another cas had replaced", cas.id);
}

void Ledger::book_refusal(Operation& write) {
  require(!write.was_read, "the value of {} was read, though it was refused", write.id);
  write.was_refused = true;
}

void Ledger::book_miss(const Operation& reader) {
  const auto& writes = reader.key->writes;
  for (auto each = writes.rbegin(); each != writes.rend() && is_strict_for(**each); ++each) {
    const Operation& write = **each;
    if (!precedes(write, reader)) continue;
    if (write.removes) return;  // it explains the loss of all that was sent before it
    if (write.overwrites && !may_be_removed_between(write, reader)) unexplained_misses_.emplace_back(&write, &reader);
  }
}

bool Ledger::may_be_removed_between(const Operation& store, const Operation& reader) const {
  const auto may_be_between = [&](const Operation* other) {
    return other->removes && other != &reader && !precedes(*other, store) && !precedes(reader, *other);
  };
  return std::ranges::any_of(all_keys_.writes, may_be_between) ||
         std::any_of(store.key->writes.rbegin(), store.key->writes.rend(), may_be_between);
}

void Ledger::check_misses() const {
  for (const auto& [store, reader] : unexplained_misses_) {
    require(may_be_removed_between(*store, *reader), "lost: operation {} missed {}, which {} had stored", reader->id,
            reader->key->name, store->id);
  }
}

// Where items can be lost a few adds can win, but not all: that would take a loss between each two.
bool Ledger::check_contest(const Key& lock) const {
  const Operation& first = *lock.writes.front();
  const Operation& last = *std::ranges::max(lock.writes, {}, &Operation::ended);
  const auto overlaps = [&](const Operation* flush) {
    return flush->removes && flush->sent < last.ended && flush->ended > first.sent;
  };
  if (std::ranges::any_of(lock.writes, &Operation::removes) || std::ranges::any_of(all_keys_.writes, overlaps))
    return false;
  const bool is_strict =
      std::ranges::all_of(lock.writes, [](auto* add) { return add->was_strict && !add->was_refused; });
  const size_t winners = std::ranges::count(lock.writes, true, &Operation::overwrites);
  require(is_strict ? winners == 1 : winners < lock.writes.size(), "lock: {} of {} adds won {}", winners,
          lock.writes.size(), lock.name);
  return is_strict;
}

bool Ledger::may_have_flushed() const { return std::ranges::any_of(all_keys_.writes, &Operation::removes); }

}  // namespace ketamux::simulation

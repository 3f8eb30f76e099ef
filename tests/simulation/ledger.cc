#include "tests/simulation/ledger.h"

#include <fmt/core.h>

#include <algorithm>

namespace ketamux::simulation {
namespace {

bool precedes(const Operation& a, const Operation& b) {
  return a.ended < b.sent || (a.client == b.client && a.id < b.id);
}

}  // namespace

Operation& Ledger::begin(size_t client, const std::string& key) {
  Operation& operation = operations_.emplace_back(Operation{operations_.size(), client, key, ++clock_});
  by_key_[key].push_back(&operation);
  return operation;
}

void Ledger::check(const Operation& reader, uint64_t number) const {
  const size_t id = number / kIncrements;
  require(id < operations_.size() && operations_[id].key == reader.key, "a client got another key's value");
  const Operation& origin = operations_[id];
  require(!precedes(reader, origin), "a read saw a write that came after it");
  for (const std::string& key : {reader.key, std::string()}) {
    for (const Operation* write : by_key_.at(key)) {
      if (!precedes(*write, reader)) continue;
      const bool incremented_since = write->saw / kIncrements == id && write->saw > number;
      const bool replaced_since = write->overwrites && precedes(origin, *write);
      if (!incremented_since && !replaced_since) continue;
      require(false,
              fmt::format("stale: operation {} read {} from {}, after {}", reader.id, reader.key, id, write->id));
    }
  }
}

void Ledger::check_increment(const Operation& increment) const {
  check(increment, increment.saw - 1);
  const auto& others = by_key_.at(increment.key);
  require(std::ranges::count(others, increment.saw, &Operation::saw) == 1,
          fmt::format("increment {} was counted twice", increment.id));
}

void Ledger::check_miss(const Operation& reader) const {
  if (items_can_be_lost) return;
  for (const Operation* store : by_key_.at(reader.key)) {
    if (!store->overwrites || store->removes || !precedes(*store, reader)) continue;
    const auto may_be_between = [&](const Operation* other) {
      return other != &reader && other->removes && !precedes(*other, *store) && !precedes(reader, *other);
    };
    if (std::ranges::any_of(by_key_.at(reader.key), may_be_between) ||
        std::ranges::any_of(by_key_.at(""), may_be_between))
      continue;
    require(false, fmt::format("lost: operation {} missed {}, which {} had stored", reader.id, reader.key, store->id));
  }
}

}  // namespace ketamux::simulation

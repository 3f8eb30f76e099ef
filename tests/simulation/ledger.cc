#include "tests/simulation/ledger.h"

#include <algorithm>

#include "tests/simulation/freshness.h"
#include "tests/simulation/linearizability.h"

namespace ketamux::simulation {

Duration Ledger::near_ttl_of(const Key& key) const {
  const auto is_prefix = [&](const std::string& prefix) { return key.name.starts_with(prefix); };
  return std::ranges::any_of(near_prefixes_, is_prefix) ? near_ttl_ : Duration();
}

Key& Ledger::add_key(std::string name) {
  Key& key = keys_.emplace_back(Key{std::move(name), keys_.size()});
  keys_by_name_[key.name] = &key;
  for (const Operation* flush : flushes_) {
    if (flush->settled == kNever) key.writes.push_back(flush);
  }
  on_key(key);
  return key;
}

Operation& Ledger::begin(size_t client, size_t machine, Verb verb, Key* key) {
  Operation& operation =
      operations_.emplace_back(Operation{operations_.size(), client, machine, verb, key, world_.now()});
  if (key == nullptr) {
    for (Key& each : keys_) each.writes.push_back(&operation);
    flushes_.push_back(&operation);
    return operation;
  }
  (operation.effect() == Effect::reads ? key->reads : key->writes).push_back(&operation);
  if (operation.effect() == Effect::touches) key->touches.push_back(&operation);
  return operation;
}

void Ledger::end(Operation& operation, Result result) {
  operation.result = result;
  operation.ended = world_.now();
  operation.is_strict = is_strict_for(operation);
  if (result != Result::failed || operation.effect() == Effect::reads)
    operation.fenced = operation.settled = operation.ended;
  may_have_flushed_ = may_have_flushed_ || (operation.key == nullptr && result != Result::refused);
  on_end(operation);
}

Key* Ledger::find_key(std::string_view name) {
  const auto found = keys_by_name_.find(name);
  return found != keys_by_name_.end() ? found->second : nullptr;
}

void Ledger::check() const {
  for (const Key& key : keys_) check_freshness(key, near_ttl_of(key));
  for (const Key& key : keys_) check_linearizability(key);
}

}  // namespace ketamux::simulation

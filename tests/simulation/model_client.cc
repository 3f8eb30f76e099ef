#include "tests/simulation/model_client.h"

#include <algorithm>

namespace ketamux::simulation {

Operation& ModelClient::begin(Verb verb, Key& key, bool silent) {
  using enum VerbRules::Effect;
  const VerbRules& rules = rules_of(verb);
  Operation& operation = ledger_.begin(number_, key, rules.effect != reads);
  operation.removes = rules.effect == removes;
  operation.overwrites = rules.effect == stores || rules.effect == removes;
  operation.is_conditional = rules.effect == conditional;
  operation.may_be_near = verb == Verb::get || verb == Verb::mg;
  operation.may_race = expectations_.is_fleet;
  world_.trace("client {} sends #{}: {} {}{}", number_, operation.id, rules.name, key.name, silent ? " noreply" : "");
  operations_.push_back(&operation);
  if (!rules.is_retrieval()) awaited_.push_back({verb, 1, silent});
  return operation;
}

void ModelClient::end_line(bool silent) { output_ << (silent ? " noreply\r\n" : "\r\n"); }

void ModelClient::act(const Keys& keys, size_t most_padding) {
  using enum Verb;
  constexpr std::array kMix{get, get, get,     gets,   gets, gat,  mg, mg,    set, set,
                            ms,  add, replace, append, cas,  incr, ma, touch, del, md};
  const Verb verb = world_.one_of(kMix);
  Key& key = verb == cas && last_gets_ != nullptr ? *last_gets_ : *world_.one_of(keys);
  const bool silent = !rules_of(verb).is_meta() && !expectations_.is_fleet && world_.one_in(4);
  if (rules_of(verb).is_retrieval()) {
    Keys chosen{&key};
    for (size_t i = world_.one_in(2) ? world_.below(12) : 0; i-- > 0;) {
      if (Key* const other = world_.one_of(keys); verb != gat || other->lifetime == key.lifetime)
        chosen.push_back(other);
    }
    if (verb == get && world_.one_in(10)) chosen.insert(chosen.end(), 20, &key);  // enough to make it hot
    retrieve(verb, chosen);
  } else if (verb == cas && !tokens_.contains(&key)) {
    retrieve(gets, {&key});
  } else if (verb >= set && verb <= cas) {
    store(verb, key, world_.below(world_.one_in(12) ? most_padding : 30), silent);
  } else {
    command(verb, key, silent);
  }
  if (world_.one_in(2)) flush();
}

void ModelClient::store(Verb verb, Key& key, size_t padding, bool silent) {
  const size_t id = begin(verb, key, silent).id;
  std::string value(kSmallestValue, 'x');
  if (verb != Verb::append) {
    value = std::to_string(id * Ledger::kIncrements);
    value.append(" ").append(key.name).append(" ").append(padding, 'x');
    if (value.size() < kSmallestValue) value.resize(kSmallestValue, 'x');
  }
  output_ << rules_of(verb).name << " " << key.name << " ";
  if (verb == Verb::ms) {
    output_ << value.size() << " F" << flags_for(id) << " T" << key.lifetime << " O" << id;
  } else {
    output_ << flags_for(id) << " " << key.lifetime << " " << value.size();
  }
  if (verb == Verb::cas) {
    output_ << " " << tokens_.at(&key).cas;
    awaited_.back().expected_number = tokens_.at(&key).number;
  }
  end_line(silent);
  output_ << value << "\r\n";
}

void ModelClient::command(Verb verb, Key& key, bool silent) {
  const size_t id = begin(verb, key, silent).id;
  output_ << rules_of(verb).name << " " << key.name;
  if (verb == Verb::incr) output_ << " 1";
  if (verb == Verb::touch) output_ << " " << key.lifetime;
  if (verb == Verb::mg && world_.one_in(4)) output_ << " T" << key.lifetime;
  if (verb == Verb::mg) output_ << " v f t";
  if (verb == Verb::ma) output_ << " v";
  if (rules_of(verb).is_meta()) output_ << " O" << id;
  end_line(silent);
}

void ModelClient::retrieve(Verb verb, const Keys& keys) {
  awaited_.push_back({verb, keys.size()});
  if (verb == Verb::gets) last_gets_ = keys.front();
  output_ << rules_of(verb).name;
  if (verb == Verb::gat) output_ << " " << keys.front()->lifetime;
  for (Key* const key : keys) {
    begin(verb, *key, false);
    output_ << " " << key->name;
  }
  end_line(false);
}

void ModelClient::flush_all() {
  begin(Verb::flush_all, ledger_.all_keys(), false).removes =
      expectations_.flushes != Expectations::Flushes::refused_by_all;
  output_ << "flush_all\r\n";
}

void ModelClient::end_batch() {
  awaited_.push_back({Verb::mn, 0});
  output_ << "mn\r\n";
  flush();
}

// The proxy may drop a write half done.
void ModelClient::leave() {
  for (Operation* const operation : operations_) operation->removes = true;
  close();
}

}  // namespace ketamux::simulation

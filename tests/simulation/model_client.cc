#include "tests/simulation/model_client.h"

#include <algorithm>

namespace ketamux::simulation {
namespace {

// A quarter of them are short enough to run out, or are given as a date.
int random_lifetime(World& world) {
  constexpr std::array kRare{-1, 1, 2, 2, 3, 4, 6, 2 * kLongestRelativeLifetime};
  constexpr std::array kLong{0, 0, 100, 1000};
  return world.one_in(4) ? world.one_of(kRare) : world.one_of(kLong);
}

}  // namespace

Operation& ModelClient::begin(Verb verb, Key& key, const Details& details) {
  const VerbRules& rules = rules_of(verb);
  Operation& operation = ledger_.begin(number_, machine_, verb, &key);
  if (makes_item(rules.effect) || rules.effect == Effect::touches)
    operation.lifetime = details.lifetime.value_or(key.number % 2 * 1000);
  if (world_.traces(key.name))
    world_.trace("client {} sends #{}: {} {}{}", number_, operation.id, rules.name, key.name,
                 details.silent ? " noreply" : "");
  operations_.push_back(&operation);
  if (!rules.is_retrieval()) awaited_.push_back({verb, 1, details.silent});
  return operation;
}

int64_t ModelClient::exptime_of(const Operation& operation) const {
  const int lifetime = operation.lifetime.value_or(0);
  return lifetime + (lifetime > kLongestRelativeLifetime ? World::date_at(world_.now()) : 0);
}

void ModelClient::end_line(bool silent) { output_ << (silent ? " noreply\r\n" : "\r\n"); }

void ModelClient::act(const Keys& keys, size_t most_padding) {
  using enum Verb;
  constexpr std::array kMix{get, get, get, get, gets,    gets,   gat, gats, mg,   mg, mg_c,  mg_t, set, set,
                            set, ms,  add, add, replace, append, cas, cas,  incr, ma, touch, del,  md};
  const Verb verb = world_.one_of(kMix);
  const VerbRules& rules = rules_of(verb);
  Key& key = verb == cas && last_token_read_ != nullptr ? *last_token_read_ : *world_.one_of(keys);
  const Details details{
      .padding = world_.below(world_.one_in(12) ? most_padding : 30),
      .silent = !rules.is_meta() && !rules.is_retrieval() && !expectations_.has_several_proxies && world_.one_in(4),
      .lifetime = random_lifetime(world_)};
  if (rules.is_retrieval()) {
    Keys chosen{&key};
    const size_t most = rules.effect == Effect::touches ? 4 : 12;
    for (size_t i = world_.one_in(2) ? world_.below(most) : 0; i-- > 0;) chosen.push_back(world_.one_of(keys));
    if (verb == get && world_.one_in(10)) chosen.insert(chosen.end(), 20, &key);  // enough to make it hot
    retrieve(verb, chosen, details);
  } else {
    send(verb, key, details);
  }
  if (world_.one_in(2)) flush();
}

void ModelClient::send(Verb verb, Key& key, const Details& details) {
  if (verb == Verb::flush_all) return flush_all();
  if (verb == Verb::cas && !tokens_.contains(&key)) return retrieve(Verb::gets, {&key});
  if (rules_of(verb).is_retrieval()) return retrieve(verb, {&key}, details);
  has_body(rules_of(verb).effect) ? store(verb, key, details) : command(verb, key, details);
}

void ModelClient::store(Verb verb, Key& key, const Details& details) {
  Operation& operation = begin(verb, key, details);
  const size_t id = operation.id;
  std::string value =
      verb == Verb::append ? "+" + std::to_string(id) : std::to_string(id * kIncrements) + " " + key.name + " ";
  value.resize(std::max(kSmallestValue, value.size() + (verb == Verb::append ? 0 : details.padding)), 'x');
  output_ << rules_of(verb).name << " " << key.name << " ";
  if (verb == Verb::ms) {
    output_ << value.size() << " F" << flags_for(id) << " T" << exptime_of(operation) << " O" << id;
  } else {
    output_ << flags_for(id) << " " << exptime_of(operation) << " " << value.size();
  }
  if (verb == Verb::cas) {
    output_ << " " << tokens_.at(&key).cas;
    operation.token = tokens_.at(&key).read;
  }
  end_line(details.silent);
  output_ << value << "\r\n";
}

void ModelClient::command(Verb verb, Key& key, const Details& details) {
  const Operation& operation = begin(verb, key, details);
  output_ << rules_of(verb).command() << " " << key.name;
  if (verb == Verb::incr) output_ << " 1";
  if (verb == Verb::touch) output_ << " " << exptime_of(operation);
  if (verb == Verb::mg) output_ << " v f t";
  if (verb == Verb::mg_c) output_ << " v f t c";
  if (verb == Verb::mg_t) output_ << " v f T" << exptime_of(operation);
  if (verb == Verb::ma) output_ << " v";
  if (rules_of(verb).is_meta()) output_ << " O" << operation.id;
  if (verb == Verb::mg_c) last_token_read_ = &key;
  end_line(details.silent);
}

void ModelClient::retrieve(Verb verb, const Keys& keys, const Details& details) {
  awaited_.push_back({verb, keys.size()});
  if (rules_of(verb).gives_token) last_token_read_ = keys.front();
  output_ << rules_of(verb).name;
  for (Key* const& key : keys) {
    const Operation& operation = begin(verb, *key, {.lifetime = details.lifetime.value_or(0)});
    if (&key == keys.data() && operation.lifetime) output_ << " " << exptime_of(operation);
    output_ << " " << key->name;
  }
  end_line(false);
}

void ModelClient::flush_all() {
  operations_.push_back(&ledger_.begin(number_, machine_, Verb::flush_all, nullptr));
  world_.trace("client {} sends #{}: flush_all", number_, operations_.back()->id);
  awaited_.push_back({Verb::flush_all, 1});
  output_ << "flush_all\r\n";
}

void ModelClient::end_batch() {
  awaited_.push_back({Verb::mn, 0});
  output_ << "mn\r\n";
  flush();
}

void ModelClient::leave() {
  for (Operation* const operation : operations_) operation->was_abandoned = true;
  while (!awaited_.empty()) end_command(Result::failed);
  close();
}

}  // namespace ketamux::simulation

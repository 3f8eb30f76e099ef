// What a model client makes of the proxy's replies.
#include <cstring>

#include "tests/simulation/model_client.h"

namespace ketamux::simulation {
namespace {

bool is_padding(std::string_view text) {
  return text.empty() || (text[0] == 'x' && std::memcmp(text.data(), text.data() + 1, text.size() - 1) == 0);
}

}  // namespace

void ModelClient::on_input() {
  for (size_t end = 0; (end = input_.view().find("\r\n")) != std::string::npos;) {
    const std::string_view line = input_.view().substr(0, end);
    split(line, words_);
    require(!words_.empty(), "a client got an empty line");
    const bool is_item = words_[0] == "VALUE" && words_.size() > 3;
    const bool has_value = is_item || (words_[0] == "VA" && words_.size() > 1);
    const size_t size = has_value ? number_in(words_[is_item ? 3 : 1]) : 0;
    const size_t length = end + 2 + (has_value ? size + 2 : 0);
    if (input_.size() < length) return;
    const std::string_view value = input_.view().substr(end + 2, size);
    input_.drop(length);
    while (!awaited_.empty() && awaited_.front().silent) end_command(Result::silent);
    require(!awaited_.empty(), "a client got a reply that it did not ask for");
    is_item ? take_value(value) : take_ending(line, value);
  }
}

// With duplicates in the line, the earliest that fits is taken.
void ModelClient::take_value(std::string_view value) {
  Awaited& awaited = awaited_.front();
  const VerbRules& rules = rules_of(awaited.verb);
  require(rules.is_retrieval() && words_.size() == (rules.gives_token ? 5 : 4), "a VALUE was out of place");
  while (awaited.passed < awaited.operations && operations_[awaited.passed]->key->name != words_[1]) ++awaited.passed;
  require(awaited.passed < awaited.operations, "a client got a key out of order, or one that it did not ask for");
  Operation& reader = *operations_[awaited.passed++];
  see(reader, value, words_[2]);
  if (rules.gives_token) tokens_[reader.key] = {number_in(words_[4]), &reader};
}

void ModelClient::take_ending(std::string_view line, std::string_view value) {
  const Verb verb = awaited_.front().verb;
  const VerbRules& rules = rules_of(verb);
  const std::string_view code =
      rules.is_meta() && words_[0] == "OK" && expectations_.has_old_dialects ? "HD" : words_[0];
  if (verb != Verb::mn && code.ends_with("ERROR")) return take_error(line);
  const bool is_done = verb == Verb::incr ? starts_with_digit(code) : code == rules.done;
  require(is_done || code == rules.absent || code == rules.present, "{} was answered by {}", rules.name, code);
  if (code == "EXISTS") world_.count(Event::cas_losses);
  if (rules.is_meta() && verb != Verb::mn) check_meta_flags(*operations_[0]);
  if (is_done && verb != Verb::mn) take_success(*operations_[0], value);
  end_command(is_done ? Result::done : code == rules.absent ? Result::absent : Result::present);
}

void ModelClient::take_error(std::string_view line) {
  using Flushes = Expectations::Flushes;
  const Awaited& awaited = awaited_.front();
  const VerbRules& rules = rules_of(awaited.verb);
  Operation& first = *operations_[0];
  if (first.key == nullptr || world_.traces(first.key->name) || rules.is_retrieval())
    world_.trace("client {} gets for #{}: {}", number_, first.id, line);
  const bool flush_can_be_refused = awaited.verb == Verb::flush_all && expectations_.flushes != Flushes::allowed;
  if (flush_can_be_refused && words_[0] == "CLIENT_ERROR") {
    world_.count(Event::refused_flushes);
    return end_command(expectations_.flushes == Flushes::refused_by_all ? Result::refused : Result::failed);
  }
  if (words_[0] != "SERVER_ERROR") fail_about(first, fmt::format("{} was answered by {}", rules.name, line));

  const bool is_busy = line == "SERVER_ERROR key is busy";
  const bool is_too_old = line == "SERVER_ERROR backend's memcached is too old for this command";
  require(!is_too_old || expectations_.has_old_dialects, "{} was refused as too new for a modern memcached",
          rules.name);
  if (is_busy) world_.count(Event::busy_errors);
  if (is_too_old) world_.count(Event::too_old_errors);
  const bool is_disputed = line == "SERVER_ERROR proxies disagree on this key's backend";
  if (is_disputed) world_.count(Event::disputed_errors);
  if (line == "SERVER_ERROR proxy was out of touch with its backends") world_.count(Event::lapsed_leases);
  const bool may_fail =
      (is_busy && !expectations_.has_several_proxies) || is_too_old || awaited.verb == Verb::flush_all;
  if (!may_fail && (ledger_.is_strict_for(first) || (expectations_.sets_must_succeed && awaited.verb == Verb::set)))
    fail_about(first, fmt::format("a request failed: {} got {}", rules.name, line));

  const bool is_conditional = rules.effect != Effect::stores && rules.effect != Effect::removes;
  if (is_conditional && !rules.is_retrieval() && (is_busy || is_too_old || is_disputed))
    return end_command(Result::refused);
  // A full memcached keeps the old item if it has no room for anything but a set.
  first.hides_older = !expectations_.has_several_proxies && !fails_harmlessly(rules.effect) && !flush_can_be_refused &&
                      !(is_conditional && line.ends_with("out of memory storing object"));
  end_command(Result::failed);
}

void ModelClient::take_success(Operation& operation, std::string_view value) {
  const Verb verb = operation.verb;
  if (returns_value(verb)) see(operation, value, words_[2].substr(1));
  if (verb == Verb::mg || verb == Verb::mg_c) operation.lifetime_left = number_in<int>(words_[3].substr(1));
  if (verb == Verb::mg_c) tokens_[operation.key] = {number_in(words_[4].substr(1)), &operation};
  if (operation.effect() == Effect::increments)
    see_number(operation, number_in(verb == Verb::ma ? value : words_[0]) - 1);
  if (verb == Verb::cas) world_.count(Event::cas_wins);
  if (verb == Verb::touch) world_.count(Event::touches);
  if (verb == Verb::append) world_.count(Event::appends);
}

void ModelClient::check_meta_flags(const Operation& operation) const {
  if (words_.size() == 1 && words_[0] == "EN" && expectations_.has_old_dialects) return;
  const Verb verb = operation.verb;
  const size_t of_item = verb == Verb::mg_c ? 3 : verb == Verb::mg ? 2 : verb == Verb::mg_t ? 1 : 0;
  require(words_.size() == (words_[0] == "VA" ? 3 + of_item : 2) && words_.back()[0] == 'O' &&
              number_in(words_.back().substr(1)) == operation.id,
          "a meta reply had wrong flags");
}

// A placeholder's value fails here too.
void ModelClient::see(Operation& reader, std::string_view value, std::string_view flags) {
  const std::string& key = reader.key->name;
  const size_t key_at = value.find(' ') + 1;
  const size_t padding_at = key_at + key.size() + 1;
  size_t append_at = std::min(value.find('+'), value.size());
  if (key_at == 0 || padding_at > append_at || value.substr(key_at, key.size()) != key ||
      value[padding_at - 1] != ' ' || !is_padding(value.substr(padding_at, append_at - padding_at)))
    fail_about(reader, fmt::format("bytes that no client stored under the key: {}", value.substr(0, 60)));
  see_number(reader, number_in(value.substr(0, key_at - 1)));
  if (number_in(flags) != flags_for(reader.seen.origin->id)) fail_about(reader, "other client flags");

  std::vector<size_t>& appends = reader.seen.appends.emplace();
  for (; append_at < value.size(); append_at += kSmallestValue) {
    const std::string_view append = value.substr(append_at, kSmallestValue);
    const size_t digits_end = std::min(append.find('x'), append.size());
    if (append.size() != kSmallestValue || append[0] != '+' || !is_padding(append.substr(digits_end)))
      fail_about(reader, fmt::format("bytes that no client appended: {}", append));
    appends.push_back(number_in(append.substr(1, digits_end - 1)));
  }
  ++hits_;
  world_.count(Event::hits);
}

void ModelClient::see_number(Operation& finder, uint64_t number) {
  const Operation* const origin = ledger_.find(number / kIncrements);
  if (origin == nullptr || origin->key != finder.key || !makes_item(origin->effect()))
    fail_about(finder, "another key's value");
  finder.seen = {origin, number % kIncrements};
}

void ModelClient::fail_about(const Operation& operation, std::string_view fault) const {
  const std::string reason = fmt::format("{}: {}", fault, describe(operation));
  if (operation.key == nullptr) fail(reason);
  fail_with_history(*operation.key, operation.sent - 20ms, world_.now(), reason);
}

// A miss says nothing, not even that a gat has not run, if it may stand for an error, or for the hit that an earlier
// duplicate was given.
Result ModelClient::result_of_miss(size_t index) const {
  const Operation& reader = *operations_[index];
  const auto has_its_hit = [&](const Operation* other) {
    return other->key == reader.key && other->seen.origin != nullptr;
  };
  const bool may_be_error = expectations_.hides_read_errors && !ledger_.is_strict_for(reader);
  if (!may_be_error && std::none_of(operations_.begin(), operations_.begin() + index, has_its_hit))
    return Result::absent;
  return reader.effect() == Effect::touches ? Result::silent : Result::failed;
}

// The hits of a retrieval stand, however it ends.
void ModelClient::end_command(Result result) {
  const size_t count = awaited_.front().operations;
  for (size_t i = 0; i < count; ++i) {
    Operation& operation = *operations_[i];
    if (result == Result::silent)
      operation.hides_older = operation.effect() == Effect::stores || operation.effect() == Effect::removes;
    const bool is_miss = result == Result::absent && returns_value(operation.verb);
    ledger_.end(operation, operation.seen.origin != nullptr ? Result::done : is_miss ? result_of_miss(i) : result);
    if (operation.key != nullptr ? world_.traces(operation.key->name) : world_.is_traced())
      world_.trace("client {} has {}", number_, describe(operation));
  }
  operations_.erase(operations_.begin(), operations_.begin() + count);
  awaited_.pop_front();
}

}  // namespace ketamux::simulation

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
    while (!awaited_.empty() && awaited_.front().silent) end_command();
    require(!awaited_.empty(), "a client got a reply that it did not ask for");
    world_.trace("client {} gets for #{}: {} {}", number_, awaited_.front().operations == 0 ? 0 : operations_[0]->id,
                 line, value.substr(0, 8));
    is_item ? take_value(value) : take_ending(line, value);
  }
}

// With duplicates in the line, the earliest that fits is taken. They were sent together, so the ledger holds all alike.
void ModelClient::take_value(std::string_view value) {
  const Awaited& awaited = awaited_.front();
  require(rules_of(awaited.verb).is_retrieval() && words_.size() == (awaited.verb == Verb::gets ? 5 : 4),
          "a VALUE was out of place");
  for (; awaited.operations != 0 && operations_[0]->key->name != words_[1]; end_operation())
    ledger_.book_miss(*operations_[0]);
  require(awaited.operations != 0, "a client got a key out of order, or one that it did not ask for");
  const uint64_t number = see(*operations_[0], value, words_[2]);
  if (awaited.verb == Verb::gets) tokens_[operations_[0]->key] = {number_in(words_[4]), number};
  end_operation();
}

void ModelClient::take_ending(std::string_view line, std::string_view value) {
  const Awaited& awaited = awaited_.front();
  const VerbRules& rules = rules_of(awaited.verb);
  const std::string_view code =
      rules.is_meta() && words_[0] == "OK" && expectations_.has_old_dialects ? "HD" : words_[0];
  if (awaited.verb != Verb::mn && code.ends_with("ERROR")) {
    take_error(line);
    return end_command();
  }
  const bool succeeded = awaited.verb == Verb::incr ? starts_with_digit(code) : code == rules.success;
  require(succeeded || code == rules.absent || code == rules.present, "{} was answered by {}", rules.name, code);
  for (size_t i = 0; code == rules.absent && i < awaited.operations; ++i) ledger_.book_miss(*operations_[i]);
  if (code == "EXISTS") world_.count(Event::cas_losses);
  if (rules.is_retrieval() || awaited.verb == Verb::mn) return end_command();
  if (rules.is_meta()) check_meta_flags(*operations_[0]);
  if (succeeded) take_success(*operations_[0], value);
  end_command();
}

void ModelClient::take_error(std::string_view line) {
  using Effect = VerbRules::Effect;
  const Awaited& awaited = awaited_.front();
  const VerbRules& rules = rules_of(awaited.verb);
  const bool flush_can_be_refused =
      awaited.verb == Verb::flush_all && expectations_.flushes != Expectations::Flushes::allowed;
  if (flush_can_be_refused && words_[0] == "CLIENT_ERROR") {
    operations_[0]->overwrites = false;
    return world_.count(Event::refused_flushes);
  }
  // A proxy that fails in mid-copy can leave a placeholder where no other process expects one. The docs state this.
  const bool met_placeholder =
      (expectations_.is_fleet || expectations_.has_crashed) && line.ends_with("non-numeric value");
  require(words_[0] == "SERVER_ERROR" || met_placeholder, "{} was answered by {}", rules.name, line);

  const bool is_busy = line == "SERVER_ERROR key is busy";
  const bool is_too_old = line == "SERVER_ERROR backend's memcached is too old for this command";
  require(!is_too_old || expectations_.has_old_dialects, "{} was refused as too new for a modern memcached",
          rules.name);
  if (is_busy || is_too_old) world_.count(is_busy ? Event::busy_errors : Event::too_old_errors);
  if (line == "SERVER_ERROR proxy is cut off from its fleet") world_.count(Event::cut_off_errors);
  const bool may_fail = (is_busy && !expectations_.is_fleet) || is_too_old || awaited.verb == Verb::flush_all;
  for (size_t i = 0; i < awaited.operations && !may_fail; ++i) {
    require(!ledger_.is_strict_for(*operations_[i]) && !(expectations_.sets_must_succeed && awaited.verb == Verb::set),
            "a request failed: {} #{} got {}", rules.name, operations_[i]->id, line);
  }
  if (rules.effect == Effect::reads) return;

  Operation& write = *operations_[0];
  const bool is_conditional = rules.effect == Effect::conditional;
  if (is_conditional && (is_busy || is_too_old)) return Ledger::book_refusal(write);
  write.removes = true;
  write.is_unconfirmed = expectations_.is_fleet;
  const bool fails_harmlessly = rules.effect != Effect::stores && rules.effect != Effect::removes &&
                                awaited.verb != Verb::replace && awaited.verb != Verb::append &&
                                awaited.verb != Verb::cas;
  // A full memcached keeps the old item if it has no room for anything but a set.
  write.overwrites = !write.is_unconfirmed && !fails_harmlessly && !flush_can_be_refused &&
                     !(is_conditional && line.ends_with("out of memory storing object"));
}

void ModelClient::take_success(Operation& operation, std::string_view value) {
  switch (awaited_.front().verb) {
    case Verb::cas:
      ledger_.book_swap(operation, awaited_.front().expected_number);
      world_.count(Event::cas_wins);
      [[fallthrough]];
    case Verb::add:
    case Verb::replace: operation.overwrites = true; break;
    case Verb::flush_all: operation.removes = true; break;
    case Verb::mg: see(operation, value, words_[2].substr(1)); break;
    case Verb::incr: ledger_.book_increment(operation, number_in(words_[0])); break;
    case Verb::ma: ledger_.book_increment(operation, number_in(value)); break;
    case Verb::touch: world_.count(Event::touches); break;
    default: break;
  }
}

void ModelClient::check_meta_flags(const Operation& operation) const {
  if (words_.size() == 1 && words_[0] == "EN" && expectations_.has_old_dialects) return;
  const bool has_item = words_[0] == "VA" && awaited_.front().verb == Verb::mg;
  require(words_.size() == (words_[0] == "VA" ? 3U : 2U) + (has_item ? 2 : 0) && words_.back()[0] == 'O' &&
              number_in(words_.back().substr(1)) == operation.id,
          "a meta reply had wrong flags");
  if (!has_item) return;
  constexpr int kLongerThanAnyRun = 60;
  const int lifetime = operation.key->lifetime;
  const int left = number_in<int>(words_[3].substr(1));
  require(lifetime == 0 ? left == -1 : left <= lifetime && left > lifetime - kLongerThanAnyRun,
          "operation {} saw {} s left of a lifetime of {}", operation.id, left, lifetime);
}

// A placeholder's value fails here too.
uint64_t ModelClient::see(const Operation& reader, std::string_view value, std::string_view flags) {
  const std::string& key = reader.key->name;
  const size_t key_at = value.find(' ') + 1;
  const size_t padding_at = key_at + key.size() + 1;
  require(key_at != 0 && padding_at <= value.size() && value.substr(key_at, key.size()) == key &&
              value[padding_at - 1] == ' ' && is_padding(value.substr(padding_at)),
          "operation {} got bytes that no client stored under its key: {}", reader.id, value.substr(0, 30));
  const uint64_t number = number_in(value.substr(0, key_at - 1));
  ledger_.book_hit(reader, number);
  require(number_in(flags) == flags_for(number / Ledger::kIncrements), "operation {} got other client flags",
          reader.id);
  ++hits_;
  world_.count(Event::hits);
  return number;
}

void ModelClient::end_operation() {
  ledger_.end(*operations_.front());
  operations_.pop_front();
  --awaited_.front().operations;
}

void ModelClient::end_command() {
  while (awaited_.front().operations != 0) end_operation();
  awaited_.pop_front();
}

}  // namespace ketamux::simulation

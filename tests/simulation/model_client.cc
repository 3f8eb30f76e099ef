#include "tests/simulation/model_client.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace ketamux::simulation {
namespace {

bool is_ending_of(const std::string& verb, const std::string& word) {
  static const std::map<std::string, Words> endings{{"get", {"END"}},
                                                    {"gets", {"END"}},
                                                    {"gat 0", {"END"}},
                                                    {"set", {"STORED"}},
                                                    {"add", {"STORED", "NOT_STORED"}},
                                                    {"replace", {"STORED", "NOT_STORED"}},
                                                    {"append", {"STORED", "NOT_STORED"}},
                                                    {"delete", {"DELETED", "NOT_FOUND"}},
                                                    {"incr", {"NOT_FOUND"}},
                                                    {"mg", {"VA", "EN"}},
                                                    {"ms", {"HD"}},
                                                    {"md", {"HD", "NF"}},
                                                    {"ma", {"VA", "NF"}},
                                                    {"flush_all", {"OK"}},
                                                    {"mn", {"MN"}}};
  return std::ranges::count(endings.at(verb), word) != 0 || (word == "SERVER_ERROR" && verb != "mn") ||
         (verb == "incr" && std::isdigit(word[0]) != 0);
}

}  // namespace

Operation& ModelClient::begin(const std::string& verb, const std::string& key, bool silent) {
  Operation& operation = ledger_.begin(number_, key);
  operation.removes = verb == "delete" || verb == "md" || verb == "flush_all";
  operation.overwrites = verb == "set" || verb == "ms" || operation.removes;
  world_.trace("client {} sends #{}: {} {}{}", number_, operation.id, verb, key, silent ? " noreply" : "");
  awaited_.push_back({verb, {&operation}, silent});
  return operation;
}

void ModelClient::act(const Words& keys) {
  static const std::array<std::string, 16> verbs{"get", "get", "get",     "gets",   "gat 0",  "mg",   "mg", "set",
                                                 "set", "add", "replace", "append", "delete", "incr", "ms", "md"};
  const std::string verb = world_.one_in(20) ? "ma" : verbs[world_.below(verbs.size())];
  Words chosen(verb[0] == 'g' && world_.one_in(2) ? 1 + world_.below(12) : 1);
  for (std::string& key : chosen) key = keys[world_.below(keys.size())];
  if (verb[0] == 'g') return get(verb, chosen);

  const bool silent = verb[0] != 'm' && world_.one_in(4);
  if (verb == "set" || verb == "add" || verb == "replace" || verb == "append" || verb == "ms") {
    return store(verb, chosen[0], silent);
  }
  const size_t id = begin(verb, chosen[0], silent).id;
  std::string rest = verb == "incr" ? " 1" : "";
  if (verb[0] == 'm') rest = fmt::format(" v O{}{}", id, verb == "mg" && world_.one_in(4) ? " T0" : "");
  send(fmt::format("{} {}{}{}\r\n", verb, chosen[0], rest, silent ? " noreply" : ""));
}

void ModelClient::store(const std::string& verb, const std::string& key, bool silent) {
  const size_t id = begin(verb, key, silent).id;
  const std::string padding(world_.below(world_.one_in(12) ? 100'000 : 30), 'x');
  const std::string value = verb == "append" ? "x" : fmt::format("{} {} {}", id * Ledger::kIncrements, key, padding);
  send(verb == "ms"
           ? fmt::format("ms {} {} O{}\r\n{}\r\n", key, value.size(), id, value)
           : fmt::format("{} {} 0 0 {}{}\r\n{}\r\n", verb, key, value.size(), silent ? " noreply" : "", value));
}

void ModelClient::get(const std::string& verb, const Words& keys) {
  Awaited& awaited = awaited_.emplace_back(Awaited{verb});
  std::string line = verb;
  for (const std::string& key : keys) {
    awaited.operations.push_back(&ledger_.begin(number_, key));
    world_.trace("client {} sends #{}: {} {}", number_, awaited.operations.back()->id, verb, key);
    line += ' ' + key;
  }
  send(line + "\r\n");
}

void ModelClient::flush_all() {
  begin("flush_all", "", false);
  send("flush_all\r\n");
}

void ModelClient::end_batch() {
  awaited_.push_back({"mn"});
  send("mn\r\n");
}

void ModelClient::on_input() {
  for (size_t end = 0; (end = input_.find("\r\n")) != std::string::npos;) {
    const Words words = split(std::string_view(input_).substr(0, end));
    const bool has_value = words[0] == "VALUE" || words[0] == "VA";
    const size_t size = has_value ? std::stoul(words[words[0] == "VA" ? 1 : 3]) : 0;
    const size_t length = end + 2 + (has_value ? size + 2 : 0);
    if (input_.size() < length) return;
    while (!awaited_.empty() && awaited_.front().silent) pop();
    require(!awaited_.empty(), "a client got a reply that it did not ask for");
    const std::string value = input_.substr(end + 2, size);
    const auto& operations = awaited_.front().operations;
    world_.trace("client {} gets for #{}: {} {}", number_, operations.empty() ? 0 : operations[0]->id,
                 input_.substr(0, end), value.substr(0, 8));
    input_.erase(0, length);
    words[0] == "VALUE" ? take_value(words, value) : take_ending(words, value);
  }
}

// With duplicates in the line, the earliest that fits is taken. They were sent together, so the ledger holds all alike.
void ModelClient::take_value(const Words& words, const std::string& value) {
  Awaited& awaited = awaited_.front();
  require(awaited.verb[0] == 'g' && words.size() == (awaited.verb == "gets" ? 5 : 4), "a VALUE was out of place");
  std::deque<Operation*>& reads = awaited.operations;
  for (; !reads.empty() && reads.front()->key != words[1]; reads.pop_front()) ledger_.check_miss(*reads.front());
  require(!reads.empty(), "a client got a key out of order, or one that it did not ask for");
  see(*reads.front(), value);
  reads.pop_front();
}

void ModelClient::take_ending(const Words& words, const std::string& value) {
  const std::string& verb = awaited_.front().verb;
  const std::string& word = words[0];
  require(is_ending_of(verb, word), fmt::format("{} was answered by {}", verb, word));
  require(word != "SERVER_ERROR" || ledger_.items_can_be_lost || verb == "flush_all", "a request failed");
  if (verb[0] == 'g' || word == "EN" || word == "NF" || word == "NOT_FOUND" ||
      word == (verb == "add" ? "STORED" : "NOT_STORED")) {
    for (const Operation* miss : awaited_.front().operations) ledger_.check_miss(*miss);
  }
  if (verb[0] == 'g' || verb == "mn") return pop();

  Operation& operation = *awaited_.front().operations.front();
  if (word == "SERVER_ERROR") {
    operation.overwrites = operation.removes = verb != "mg";
    return pop();
  }
  if (verb[0] == 'm') {
    const size_t length = word == "VA" ? 3 : 2;
    require(words.size() == length && words.back() == fmt::format("O{}", operation.id), "a meta reply had wrong flags");
  }
  if (word == "STORED" && verb != "append") operation.overwrites = true;
  if (verb == "mg" && word == "VA") see(operation, value);
  if ((verb == "ma" && word == "VA") || (verb == "incr" && word != "NOT_FOUND")) {
    operation.saw = std::stoull(verb == "ma" ? value : word);
    ledger_.check_increment(operation);
  }
  pop();
}

void ModelClient::see(const Operation& reader, const std::string& value) {
  const Words parts = split(value);
  require(parts.size() == 3 && parts[1] == reader.key && parts[2].find_first_not_of('x') == std::string::npos,
          "a client got bytes that are not its key's");
  ledger_.check(reader, std::stoull(parts[0]));
  ++hits_;
}

void ModelClient::pop() {
  for (Operation* operation : awaited_.front().operations) ledger_.end(*operation);
  awaited_.pop_front();
}

}  // namespace ketamux::simulation

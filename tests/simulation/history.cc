#include "tests/simulation/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace ketamux::simulation {
namespace {

std::string milliseconds(Time time) {
  return time == kNever ? "" : fmt::format("{:.2f}", World::milliseconds_at(time));
}

std::string describe(const Trouble& trouble) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"loss", "comeback", "new token", "undoing", "promotion", "delay", "old token", "phantom"});
  std::string text = fmt::format("* {}", trouble.what);
  if (trouble.primary) text += fmt::format(" s{} (primary)", *trouble.primary);
  for (size_t i = 0; i < kServers; ++i)
    text += trouble.servers[i] && i != trouble.primary ? fmt::format(" s{}", i) : "";
  for (size_t i = 0; i < kNames.size(); ++i)
    text += (trouble.allows >> i & 1) != 0 ? fmt::format(" [{}]", kNames[i]) : "";
  return text;
}

bool bears_on(const Operation& operation, Time from, Time to) {
  const bool matters = operation.effect() != Effect::reads || operation.ended == to ||
                       (rules_of(operation.verb).gives_token && operation.is_answered());
  const bool is_past = operation.ended < from && !operation.reached_a_server && operation.settled == kNever;
  return matters && operation.sent <= to && operation.settled >= from && !is_past;
}

}  // namespace

bool Key::met(unsigned allows, Time from, Time to) const {
  return std::ranges::any_of(
      troubles, [&](const Trouble& each) { return (each.allows & allows) != 0 && each.from <= to && each.to >= from; });
}

std::string describe(const Operation& operation) {
  constexpr auto kResults =
      std::to_array<std::string_view>({"open", "ok", "absent", "present", "noreply", "FAILED", "refused"});
  std::string text =
      fmt::format("#{} p{} c{} {}", operation.id, operation.machine, operation.client, rules_of(operation.verb).name);
  if (operation.lifetime.value_or(0) != 0) text += fmt::format(" T{}", *operation.lifetime);
  if (operation.token != nullptr) text += fmt::format(" by #{}", operation.token->id);
  text += fmt::format(": {}", kResults[static_cast<size_t>(operation.result)]);
  if (const Value& seen = operation.seen; seen.origin != nullptr) {
    text += fmt::format(", found #{}", seen.origin->id);
    if (seen.increments != 0) text += fmt::format("+{}", seen.increments);
    if (seen.appends && !seen.appends->empty()) text += fmt::format(" &{}", fmt::join(*seen.appends, "&"));
  }
  if (operation.lifetime_left) text += fmt::format(" t{}", *operation.lifetime_left);
  if (operation.result == Result::failed && operation.effect() != Effect::reads)
    text += operation.settled == kNever ? ", unsettled" : ", settled at " + milliseconds(operation.settled);
  return text;
}

void fail_with_history(const Key& key, Time from, Time to, std::string_view reason) {
  constexpr size_t kLinesAtEachEnd = 25;
  std::multimap<Time, std::string> lines;
  const auto add = [&](Time start, Time end, const std::string& text) {
    lines.emplace(start, fmt::format("\n  {:>9} {:>9}  {}", milliseconds(start), milliseconds(end), text));
  };
  for (const auto* list : {&key.writes, &key.reads}) {
    for (const Operation* each : *list) {
      if (bears_on(*each, from, to)) add(each->sent, each->ended, describe(*each));
    }
  }
  const Trouble* last_places = nullptr;
  for (const Trouble& each : key.troubles)
    last_places = each.what == kPlaces && each.from <= from ? &each : last_places;
  for (const Trouble& each : key.troubles) {
    if (each.from <= to && (each.to >= from || &each == last_places)) add(each.from, each.to, describe(each));
  }
  std::string text = fmt::format(
      "{}\n  {:>9} {:>9}  (ms; #operation, proxy, client; * a trouble, and [what it allows])", reason, "from", "to");
  size_t number = 0;
  for (const auto& [start, line] : lines) {
    const bool is_shown = number < kLinesAtEachEnd || number + kLinesAtEachEnd >= lines.size();
    text += is_shown ? line : number == kLinesAtEachEnd ? "\n  ..." : "";
    ++number;
  }
  fail(text + "\n  To trace it, give the number alone, and --key=" + key.name);
}

}  // namespace ketamux::simulation

#include "tests/simulation/freshness.h"

#include <algorithm>

#include "tests/simulation/lifetimes.h"

namespace ketamux::simulation {
namespace {

bool is_plain_read(const Operation& operation) { return operation.verb == Verb::get || operation.verb == Verb::mg; }

bool may_have_run(const Operation& write) {
  return write.result != Result::absent && write.result != Result::present && write.result != Result::refused;
}

// A primary may run a write and fail, and the follower that takes over may refuse the write.
bool may_show(const Operation& write, const Operation& finder) {
  return may_have_run(write) ||
         (!precedes(write, finder) && finder.key->met(Trouble::undoing, write.sent, write.ended));
}

// Whether the value is from before the write.
bool lacks(const Value& value, const Operation& write) {
  const Operation& origin = *value.origin;
  // The set of a process that has ended may have run at the primary, and still be on its way to a follower.
  const bool may_land_again = origin.effect() == Effect::stores && origin.settled == kNever;
  if (write.effect() == Effect::increments)
    return write.seen.origin == &origin && write.seen.increments >= value.increments && !may_land_again;
  if (!precedes(origin, write)) return false;
  if (!write.is_confirmed_change() && !write.hides_older) return false;
  return write.effect() != Effect::appends || (value.appends && std::ranges::count(*value.appends, write.id) == 0);
}

// As which a near cache may answer it.
Operation sent_earlier(Operation read, Duration span) {
  read.sent -= span;
  return read;
}

void require_of(const Operation& finder, bool condition, std::string_view fault, const Operation* write = nullptr) {
  if (condition) return;
  fail_with_history(
      *finder.key, finder.seen.origin->sent, finder.ended,
      fmt::format("{}: {}{}", fault, describe(finder), write != nullptr ? ", after " + describe(*write) : ""));
}

void check_against(const Operation& finder, const Operation& write, Duration near_ttl) {
  const bool has_ended = write.ended < finder.sent || (write.client == finder.client && write.id < finder.id);
  const bool may_be_overlooked =
      is_plain_read(finder) && write.machine != finder.machine && has_ended && finder.sent < write.ended + near_ttl;
  require_of(finder, !has_ended || may_be_overlooked || !lacks(finder.seen, write), "stale", &write);
}

void check_hit(const Operation& finder, Duration near_ttl) {
  const Value& value = finder.seen;
  const Operation& origin = *value.origin;
  require_of(finder, !precedes(finder, origin) && may_show(origin, finder), "a value from a write that had not run");
  require_of(
      finder,
      may_be_alive(origin, finder) || (is_plain_read(finder) && may_be_alive(origin, sent_earlier(finder, near_ttl))),
      "a wrong lifetime");

  size_t increments = 0;
  size_t appends = 0;
  for (const Operation* write : finder.key->writes) {
    if (write->sent > finder.ended) break;
    if (write->settled < origin.sent || write == &finder) continue;
    check_against(finder, *write, near_ttl);
    if (!may_show(*write, finder) || precedes(finder, *write)) continue;
    if (write->effect() == Effect::increments) ++increments;
    if (write->effect() == Effect::appends && value.appends && std::ranges::count(*value.appends, write->id) == 1)
      ++appends;
  }
  require_of(finder, value.increments <= increments, "more increments than were sent");
  require_of(finder, !value.appends || value.appends->size() == appends, "an append ran twice, or on another item");
}

void check_miss(const Operation& reader) {
  const auto& writes = reader.key->writes;
  const auto last_store = std::find_if(writes.rbegin(), writes.rend(), [&](const Operation* write) {
    const bool has_stored =
        write->result == Result::done || (write->result == Result::silent && write->verb == Verb::set);
    return has_stored && makes_item(write->effect()) && precedes(*write, reader);
  });
  if (last_store == writes.rend()) return;
  const Operation& store = **last_store;
  // A read that finds the primary stalled takes a follower's word, whose item ends up to 2 s sooner.
  Operation at_follower = reader;
  if (reader.ended - reader.sent >= 50ms) at_follower.ended += 2s;
  const auto explains = [&](const Operation* write) {
    if (precedes(*write, store) || precedes(reader, *write) || write->result == Result::refused) return false;
    return write->effect() == Effect::removes ||
           (makes_item(write->effect()) && may_have_run(*write) && may_have_expired(*write, at_follower));
  };
  if (reader.key->met(Trouble::loss, store.sent, reader.ended) || std::ranges::any_of(writes, explains)) return;
  fail_with_history(*reader.key, store.sent, reader.ended, "lost: " + describe(reader));
}

}  // namespace

void check_freshness(const Key& key, Duration near_ttl) {
  for (const auto* list : {&key.writes, &key.reads}) {
    for (const Operation* each : *list) {
      if (each->seen.origin != nullptr) check_hit(*each, near_ttl);
      if (is_plain_read(*each) && each->result == Result::absent && each->is_strict) check_miss(*each);
    }
  }
}

}  // namespace ketamux::simulation

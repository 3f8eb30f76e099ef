// Commands that the proxy sends on its own account. Each borrows the key and writes into `line`. They are classic
// commands wherever the key allows it, because every release of memcached reads those alike.
#pragma once

#include "proxy/protocol/command.h"
#include "proxy/protocol/own_keys.h"
#include "proxy/protocol/text.h"

namespace ketamux::protocol {

constexpr Command kVersionCommand{.verb = Verb::version, .line = "version"};
constexpr Command kStatsCommand{.verb = Verb::stats, .line = "stats"};
constexpr Command kSlabsCommand{.verb = Verb::stats, .line = "stats slabs"};
constexpr Command kSettingsCommand{.verb = Verb::stats, .line = "stats settings"};

constexpr Command kStoreMarker{
    .verb = Verb::set, .effect = Effect::overwrites, .line = "set ketamux:floor 0 10 0", .body = kCrlf};
constexpr Command kReadMarker{.verb = Verb::gets, .key = kMarkerKey, .line = "gets"};
static_assert(kStoreMarker.line.substr(4).starts_with(kMarkerKey));

Command delete_command(std::string_view key, Line& line);
// Here and below, a CAS of 0 is not compared. A server that cannot compare on delete is sent a `cas` that has expired.
Command delete_if_unchanged_command(std::string_view key, uint64_t cas, bool compares_on_delete, Line& line);
Command flush_command(int64_t time, Line& line);

// An item's CAS alone. Unlike an mg, it does not use up the item's one "you recache this" token.
Command look_command(std::string_view key, Line& line);
// The same by an mg, for where that token does not matter.
Command cas_command(std::string_view key, Line& line);
// The same, which also keeps the item from being evicted.
Command touching_cas_command(std::string_view key, Line& line);
// An item's CAS and value.
Command read_command(std::string_view key, Line& line);
// An item's CAS, value, flags and remaining seconds.
Command fetch_command(std::string_view key, Line& line);
// An item's CAS, size, remaining seconds and perhaps value, in a way that does not count as a use of it.
Command peek_command(std::string_view key, bool with_value, Line& line);
// Makes a stale item hand out its "you recache this" token again.
Command reopen_command(std::string_view key, uint64_t cas, Line& line);
// Gives an item a new CAS, if it has this one.
Command renew_command(std::string_view key, uint64_t cas, Line& line);

struct Store {
  Verb verb;  // set, add, cas or append
  size_t size;
  uint32_t flags = 0;
  int32_t exptime = 0;
  uint64_t cas = 0;
};
Command store_command(std::string_view key, const Store& store, Line& line);

// How memcached is told of a moment that is so many seconds away.
int32_t time_in(int64_t seconds);

}  // namespace ketamux::protocol

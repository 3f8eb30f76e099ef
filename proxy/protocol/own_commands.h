// Commands that the proxy sends on its own account. Each borrows the key and writes into `line`.
#pragma once

#include "proxy/protocol/command.h"
#include "proxy/protocol/text.h"

namespace ketamux::protocol {

constexpr Command kVersionCommand{.verb = Verb::version, .line = "version"};

// The item whose CAS shows where a backend's counter stands.
constexpr Command kStoreMarker{
    .verb = Verb::set, .effect = Effect::overwrites, .line = "set ketamux:floor 0 10 0", .body = kCrlf};
constexpr Command kReadMarker{.verb = Verb::gets, .key = "ketamux:floor", .line = "gets"};

Command delete_command(std::string_view key, Line& line);
// Shows an item's CAS without touching it. An mg could use up the item's one "you recache this" token.
Command inspect_command(std::string_view key, Line& line);
Command delete_if_unchanged_command(std::string_view key, uint64_t cas, Line& line);
Command flush_command(int64_t time, Line& line);

// An item with its flags, its remaining seconds and its CAS.
Command fetch_command(std::string_view key, Line& line);
Command store_command(std::string_view key, size_t size, uint32_t flags, int32_t exptime, bool only_if_absent,
                      Line& line);
// Makes a stale item hand out its "you recache this" token again.
Command reopen_command(std::string_view key, uint64_t cas, Line& line);

// How memcached is told of a moment that is so many seconds away.
int32_t time_in(int64_t seconds);

}  // namespace ketamux::protocol

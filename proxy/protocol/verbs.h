// The name of each command on the wire.
#pragma once

#include <algorithm>
#include <array>

#include "proxy/protocol/command.h"

namespace ketamux::protocol {

// In the order of Verb.
constexpr std::array<std::string_view, static_cast<size_t>(Verb::invalid)> kVerbNames{
    "get", "gets",   "gat",       "gats",    "set",       "add",   "replace", "append", "prepend",
    "cas", "delete", "incr",      "decr",    "touch",     "mg",    "ms",      "md",     "ma",
    "me",  "mn",     "flush_all", "version", "verbosity", "stats", "quit"};

inline Verb verb_named(std::string_view name) {
  if (name == "get" || name == "bget") return Verb::get;
  const auto* const first = kVerbNames.begin() + static_cast<size_t>(name.starts_with('m') ? Verb::mg : Verb::gets);
  return static_cast<Verb>(std::find(first, kVerbNames.end(), name) - kVerbNames.begin());
}

}  // namespace ketamux::protocol

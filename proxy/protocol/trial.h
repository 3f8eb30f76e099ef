// A *trial* is a command that changes nothing, and shows whether a server has that command. Its version cannot, since
// hosted services and other programs leave some out.
//
// Those with a value are tried because a server that lacks one would run the value as commands. The meta commands are
// tried because classic ones can stand in for them.
#pragma once

#include "proxy/protocol/own_keys.h"
#include "proxy/protocol/verb_set.h"

namespace ketamux::protocol {

// Empty for a command that needs none.
constexpr std::string_view trial_of(Verb verb) {
  switch (verb) {
    case Verb::replace: return "replace ketamux:trial 0 0 5\r\ntrial\r\n";
    case Verb::append: return "append ketamux:trial 0 0 5\r\ntrial\r\n";
    case Verb::prepend: return "prepend ketamux:trial 0 0 5\r\ntrial\r\n";
    case Verb::cas: return "cas ketamux:trial 0 0 5 1\r\ntrial\r\n";
    case Verb::mg: return "mg ketamux:trial c\r\n";
    case Verb::ms: return "ms ketamux:trial 5 MR\r\ntrial\r\n";
    case Verb::md: return "md ketamux:trial O0\r\n";
    case Verb::ma: return "ma ketamux:trial O0\r\n";
    case Verb::me: return "me ketamux:trial\r\n";
    default: return {};
  }
}

constexpr VerbSet kVerbsWithNoTrial = [] {
  VerbSet verbs;
  for (size_t i = 0; i <= static_cast<size_t>(Verb::invalid); ++i) {
    if (trial_of(static_cast<Verb>(i)).empty()) verbs.add(static_cast<Verb>(i));
  }
  return verbs;
}();

}  // namespace ketamux::protocol

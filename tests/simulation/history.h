// What happened to one key: what clients did and saw, and the troubles that the simulation knows it to have met.
//
// A value is "<origin * 1000 + increments> <key> <padding>", where the origin is the operation that stored it. Each
// append adds "+<its operation><padding>".
#pragma once

#include "tests/simulation/model_resolver.h"
#include "tests/simulation/verbs.h"

namespace ketamux::simulation {

// A server that has no room for anything smaller still takes all that clients store.
constexpr size_t kSmallestValue = 16;
constexpr uint64_t kIncrements = 1000;
constexpr Time kNever = Time::max();

struct Key;
struct Operation;

struct Value {
  const Operation* origin = nullptr;
  uint64_t increments = 0;
  std::optional<std::vector<size_t>> appends;  // an increment's reply does not show them
};

enum class Result : uint8_t {
  open,
  done,     // it stored, changed, removed or returned the item
  absent,   // it did not, since there was none
  present,  // it did not, since there was one, or another one
  silent,   // one of those three, under noreply
  failed,   // it may have run, once
  refused,  // the proxy said that it changed nothing
};

struct Operation {
  [[nodiscard]] Effect effect() const { return rules_of(verb).effect; }
  [[nodiscard]] bool is_answered() const { return result >= Result::done && result <= Result::present; }
  // After it, no earlier value may be read.
  [[nodiscard]] bool is_confirmed_change() const {
    return effect() == Effect::removes ? is_answered() : result == Result::done && changes_value(effect());
  }

  size_t id;
  size_t client;
  size_t machine;
  Verb verb;
  Key* key;
  Time sent;
  Time ended = kNever;
  // Of a write that failed, these may lie after its end.
  Time fenced = kNever;   // it cannot take effect after a confirmed change that was sent later than this
  Time settled = kNever;  // it cannot take effect later than this
  Result result = Result::open;
  std::optional<int> lifetime;       // that it gives the item, in seconds; 0 is for ever, and -1 none
  std::optional<int> lifetime_left;  // as its reply said; -1 is for ever
  Value seen;                        // what it found, if its reply shows that
  const Operation* token = nullptr;  // of a cas: the read that gave it
  bool is_strict = false;            // it began and ended while no request may fail
  bool hides_older = false;          // a lone proxy promises that of most writes, even if they fail
  bool was_abandoned = false;        // its client left without the reply
  bool reached_a_server = false;     // its value was stored somewhere
};

// A time in which something happened to a key that explains what a single memcached would never do.
struct Trouble {
  enum Allows : uint8_t {
    loss = 1,        // the item may be found absent
    comeback = 2,    // and then be found again
    new_token = 4,   // its token may change, though it does not
    undoing = 8,     // a write that is under way may be seen, and then unseen
    promotion = 16,  // the item may end early, as a follower's does
    delay = 32,      // a write may fail, or fill a follower late
    old_token = 64,  // a token may be given out again
    phantom = 128,   // a placeholder may pass for an item, with a command that does not show the value
  };

  Time from;
  Time to;
  unsigned allows;
  std::string_view what;
  ServerSet servers;
  std::optional<size_t> primary;
};

struct Key {
  // Whether it met a trouble that allows any of these.
  [[nodiscard]] bool met(unsigned allows, Time from, Time to) const;

  std::string name;
  size_t number;
  // Each in the order sent.
  std::vector<const Operation*> writes;  // with every flush_all
  std::vector<const Operation*> touches;
  std::vector<const Operation*> reads;
  std::vector<Trouble> troubles;
};

// Whether `a` took effect before `b` began, if it ever did.
inline bool precedes(const Operation& a, const Operation& b) {
  if (a.result != Result::failed) return a.ended < b.sent || (a.client == b.client && a.id < b.id);
  const bool is_fenced =
      a.fenced < b.sent || (!a.was_abandoned && a.hides_older && a.client == b.client && a.id < b.id);
  return a.settled < b.sent || (is_fenced && b.is_confirmed_change());
}

// Not a trouble, but listed among them: the key's servers from then on.
constexpr std::string_view kPlaces = "places";

// Fails the run, and prints what happened to the key from `from` to `to`.
[[noreturn]] void fail_with_history(const Key& key, Time from, Time to, std::string_view reason);
std::string describe(const Operation& operation);

}  // namespace ketamux::simulation

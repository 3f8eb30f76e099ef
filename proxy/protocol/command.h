// A client's command after validation, in the form that the rest of the proxy works with.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace ketamux::protocol {

constexpr size_t kMaxKeyBytes = 250;
// memcached closes a connection that holds more than this of an unfinished line, unless it is a get.
constexpr size_t kMaxLineBytes = 2048;
// Above this, memcached takes a time as a date.
constexpr int32_t kLongestDelay = 30 * 24 * 60 * 60;
constexpr std::string_view kCrlf = "\r\n";
// One ketamux tells another that the writes which follow come from another region, and are to go no further; or that
// this has ended. No release answers these lines, not even one that does not know them.
constexpr std::string_view kForwardingLine = "verbosity forwarding noreply\r\n";
constexpr std::string_view kNotForwardingLine = "verbosity direct noreply\r\n";

// After `lru_crawler`, these list keys.
constexpr std::string_view kMetadump = "metadump";
constexpr std::string_view kMgdump = "mgdump";

// clang-format off
enum class Verb : uint8_t {
  get, gets, gat, gats,
  set, add, replace, append, prepend, cas, del, incr, decr, touch,
  mg, ms, md, ma, me, mn,
  flush_all, version, verbosity, stats, quit,
  invalid
};
// clang-format on

// On the wire, in the order of Verb.
constexpr std::array<std::string_view, static_cast<size_t>(Verb::invalid)> kVerbNames{
    "get", "gets",   "gat",       "gats",    "set",       "add",   "replace", "append", "prepend",
    "cas", "delete", "incr",      "decr",    "touch",     "mg",    "ms",      "md",     "ma",
    "me",  "mn",     "flush_all", "version", "verbosity", "stats", "quit"};

inline Verb verb_named(std::string_view name) {
  if (name == "get" || name == "bget") return Verb::get;
  const auto* const first = kVerbNames.begin() + static_cast<size_t>(name.starts_with('m') ? Verb::mg : Verb::gets);
  return static_cast<Verb>(std::find(first, kVerbNames.end(), name) - kVerbNames.begin());
}

// What a command has to do with the item that is stored under its key.
enum class Effect : uint8_t {
  reads,
  overwrites,  // leaves the same state whatever was there
  builds_on,
};

// Of a read: whether any place of its key, at any moment since the key's last write, gives the same answer.
enum class Reading : uint8_t {
  particular,  // no, or it is no read: the command shows or changes the state of one place's item
  value,       // yes: get, and mg for the value
  token,       // yes, but for its CAS token: gets, and mg for the value and the CAS
};

// Backends never see noreply or q, so that every request draws one reply. The proxy drops it.
enum class Quiet : uint8_t { no, noreply, meta };

constexpr bool is_retrieval(Verb verb) { return verb <= Verb::gats; }
constexpr bool has_meta_flags(Verb verb) { return verb >= Verb::mg && verb <= Verb::ma; }
// Counts as a hit or a miss.
constexpr bool is_lookup(Verb verb) { return is_retrieval(verb) || verb == Verb::mg; }
constexpr bool is_storage(Verb verb) { return (verb >= Verb::set && verb <= Verb::cas) || verb == Verb::ms; }

// What a reply in the binary protocol repeats of its request.
struct BinaryTag {
  bool is_set = false;
  uint8_t opcode = 0;
  uint32_t opaque = 0;  // as it came
};

// The views point into the input or into the parser, and last until it parses again.
struct Command {
  Verb verb = Verb::invalid;
  Effect effect = Effect::reads;
  Reading reading = Reading::particular;
  Quiet quiet = Quiet::no;
  bool oversized = false;  // refused for its size; `line`, if any, removes the old value
  int32_t time = 0;        // the delay of flush_all, or the new exptime of a lookup or touch
  BinaryTag binary;
  std::string_view key;     // as stored, so decoded if it was base64; for a retrieval, all the keys with their spaces
  std::string_view line;    // for a backend, without CRLF; for a retrieval, what comes before the keys
  std::string_view body;    // the value and, but for the binary protocol, its CRLF
  std::string_view echo;    // the flags that a meta command wants back, in its order, each after a space
  std::string_view answer;  // a reply that needs no backend, with its CRLF
};

}  // namespace ketamux::protocol

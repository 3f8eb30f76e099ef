// The one place that decides whether an item that a server holds may be believed.
#pragma once

#include "proxy/freshness/cleared_keys.h"
#include "proxy/freshness/journal.h"
#include "proxy/freshness/renumberings.h"

namespace ketamux::freshness {

// All that is known of one server that bears on one key.
struct Evidence {
  std::string_view key;
  uint64_t server;
  Floor floor;
  Journal::Standing standing;
  ClearedKeys* cleared_keys;  // may be null unless the floor notes keys
  const Renumberings& renumberings;
};

enum class Trust : uint8_t {
  whole,
  by_cas,    // that depends on the item's CAS: judge again with it
  by_tally,  // that depends on the server's slab mover: judge again with a new tally too
  leftover,  // it is one, or nothing tells it apart from one
  stale,     // it has missed a write
  in_doubt,  // not even deleting it would help, because an earlier write may still land
};

Trust judge(const Evidence& evidence, std::optional<uint64_t> cas = {}, std::optional<MoverTally> tally = {});

}  // namespace ketamux::freshness

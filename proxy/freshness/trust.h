// How far the item that a place holds for a key can be believed.
#pragma once

#include "proxy/freshness/cleared_keys.h"
#include "proxy/freshness/journal.h"

namespace ketamux::freshness {

enum class Trust : uint8_t {
  whole,
  by_cas,    // if it is above the floor
  none,      // it may be a leftover that nothing tells apart, or it has missed a write
  in_doubt,  // not even deleting it would help, because an earlier write may still land
};

// `cleared` may be null unless the place's floor notes keys.
inline Trust trust_in(uint64_t server, const Floor& floor, Journal::Standing standing, ClearedKeys* cleared,
                      std::string_view key) {
  using Kind = Journal::Standing::Kind;
  if (standing.kind != Kind::current) return standing.kind == Kind::stale ? Trust::none : Trust::in_doubt;
  if (!floor || (floor.notes_keys && cleared->contains(server, floor, key))) return Trust::whole;
  return floor.cas == Floor::kUnknown ? Trust::none : Trust::by_cas;
}

}  // namespace ketamux::freshness

// An item on its way from one place to another.
#pragma once

#include "proxy/pool/key_places.h"

namespace ketamux::pool {

// Whether an mg shows that the item is stale or being recached. No copy could carry that mark.
inline bool is_marked(const protocol::Reply& reply) {
  const bool has_flags = reply.code == protocol::Code::va || reply.code == protocol::Code::hd;
  return has_flags && (reply.flag('W') || reply.flag('X') || reply.flag('Z'));
}

class Item {
 public:
  // From an ended call of a fetch_command.
  Item(KeyPlaces& places, const Call& fetch);

  // False for a miss, and for an item that is about to end, found no room, or is marked.
  [[nodiscard]] bool can_be_copied() const { return !value_.empty(); }
  // `verb` is set, replace, or cas with `token`.
  Call store_at(const Place& place, protocol::Verb verb, uint64_t token = 0) const;

 private:
  KeyPlaces& places_;
  net::Buffer value_;  // with its CRLF
  uint32_t flags_ = 0;
  int32_t exptime_ = 0;
};

}  // namespace ketamux::pool

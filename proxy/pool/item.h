// An item on its way from one place to another.
#pragma once

#include "proxy/pool/key_places.h"

namespace ketamux::pool {

class Item {
 public:
  // Takes over an ended call of a fetch_command. If that took the "you recache this" token, it is given back.
  Item(KeyPlaces& places, const Place& holder, Call fetch);

  // False for a miss, for an item that is about to end or found no room, and for one that is marked to be recached,
  // because no copy could carry that mark.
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

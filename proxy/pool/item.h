// What a primary holds of a key at one moment, on its way to the followers. That may be nothing.
#pragma once

#include "proxy/pool/key_places.h"

namespace ketamux::pool {

// Whether an mg shows that the item is stale or being recached. No copy could carry that mark.
inline bool is_marked(const protocol::Reply& reply) {
  const bool has_flags = reply.code == protocol::Code::va || reply.code == protocol::Code::hd;
  return has_flags && (reply.flag('W') || reply.flag('X') || reply.flag('Z'));
}

// Whether the call has failed through its server or connection, and not through the command or the item.
inline bool has_failed(const Call& call) {
  return call->failure && call->failure != Failure::unsupported && call->failure != Failure::value_too_large;
}

class Item {
 public:
  // It is absent until it is told otherwise. Make it just before the primary is asked, since its lifetime counts from
  // then.
  explicit Item(KeyPlaces& places)
      : places_(places), asked_(places.now()), value_(places.memory(), net::Buffer::Use::single_message) {}

  // Whether this write, once it is accepted, tells what the primary holds.
  static bool is_told_by(const Request& write);
  void take_from(const Request& write);
  // From an ended fetch_command.
  void take_from(const Call& fetch);

  // Not if it is about to end, is marked, or found no room.
  [[nodiscard]] bool can_be_copied() const { return !value_.empty() && seconds_left() > 0; }
  // The same, but even if it found no room.
  [[nodiscard]] bool is_worth_copying() const { return is_dropped_ || can_be_copied(); }
  // Whether the primary has an item, even one that cannot be copied.
  [[nodiscard]] bool exists() const { return exists_; }
  [[nodiscard]] bool is_placeholder() const { return is_placeholder_; }
  // If the follower's item still has this CAS. With 0, in any case.
  Call store_at(const Place& follower, uint64_t cas) const;

 private:
  [[nodiscard]] int64_t seconds_left() const;

  KeyPlaces& places_;
  net::Time asked_;
  net::Buffer value_;  // with its CRLF
  uint32_t flags_ = 0;
  int64_t seconds_ = 0;
  bool exists_ = false;
  bool is_placeholder_ = false;
  bool is_dropped_ = false;
};

}  // namespace ketamux::pool

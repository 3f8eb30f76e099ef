// The one interface between a client and whatever answers its requests. A listener and a pool are handlers; a feature
// that stands between them is another, which submits to the next.
#pragma once

#include "proxy/backend/request.h"

namespace ketamux {

struct Origin {
  uint64_t client = 0;         // tells one worker's connections apart; 0 for the proxy itself
  bool is_forwarding = false;  // it is another region's proxy, whose writes go no further
  bool may_write = true;       // if not, it could not fill a key that it has missed
};

// Hears of the end of each request exactly once, by one of Requester's calls, on_moved() or drops().
class Caller : public Requester {
 public:
  // The request takes the *slow path*: it is not simply next in one backend's queue, so a later request for its key
  // could overtake it. Only writes under the same config keep their order by themselves. It may need `bytes` more
  // memory.
  virtual void on_slow_path(Request& request, size_t bytes) = 0;
  // The request is *aside*: on another connection than the one by which its server's requests go now, or yet to be
  // sent on that. That is a slow path on which not even writes and token reads keep their order.
  virtual void on_aside(Request& request) = 0;
  // The routes changed while the request waited. It has not run, and is to be submitted anew.
  virtual void on_moved(Request& request) = 0;
  // Ends the request, if nobody is left to take its reply.
  virtual bool drops(Request& request) = 0;

  // Whether its order matters: another request of this caller is under way for its key, and one of the two writes,
  // or both read its CAS token.
  [[nodiscard]] virtual bool has_conflict(const Request& request) const = 0;
  [[nodiscard]] virtual bool has_writes_on_slow_path() const = 0;
  [[nodiscard]] virtual Origin origin() const { return {}; }

 protected:
  ~Caller() = default;
};

class Handler {
 public:
  // The caller may hear of the request before this returns.
  virtual void submit(Request& request, Caller& caller) = 0;
  // A hint that requests for these keys are about to come.
  virtual void prefetch(std::span<const HashedKey> /*keys*/) const {}

 protected:
  ~Handler() = default;
};

}  // namespace ketamux

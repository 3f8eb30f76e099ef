// Reads in a pool with replicas. Each is sent to one place on the plain path, and takes the slow path (read.h) only if
// that place misses, fails or is late.
//
// A read of a CAS token goes to the primary. Any other goes to a place that is not avoided for being slow; then to one
// in this proxy's zone; then to the first on the ring, except that the reads of a hot key take turns. So do all reads
// on a ring that has every key's first copy in one zone.
#pragma once

#include "proxy/pool/read.h"
#include "proxy/stats/popularity.h"

namespace ketamux::pool {

class ReplicaReads final : private Requester {
 public:
  explicit ReplicaReads(ViewKeeper& keeper);

  // Call it with each new view. `member_links` is set if each key's places are its homes, and have no floor.
  void route_by(const LinkedView& view, const std::vector<Link*>* member_links);
  // Its Reading is not particular, and it is on the slow path as far as its caller knows.
  void submit(Request& request);
  [[nodiscard]] bool is_idle() const { return tasks_.empty(); }

 private:
  void on_reply(Request& request, const protocol::Reply& reply, net::Inbox& input) override;
  void on_failure(Request& request, Failure failure) override;
  void on_declined(Request& request) override { request.caller->on_declined(request); }
  bool has_room_for(Request& request, const protocol::Reply& start, size_t length) override {
    return request.caller->has_room_for(request, start, length);
  }
  bool takes_small_hit(Request& request, const protocol::Reply& reply, net::Duration wait) override {
    return request.caller->takes_small_hit(request, reply, wait);
  }

  uint32_t turn_of(const Request& request);
  Link& choose_home(const Request& request, uint32_t turn);
  Link* primary_home(const Request& request);
  void submit_with_care(Request& request, uint32_t turn);
  void send(Request& request, Link& link, uint64_t cas_offset);
  void go_on(Request& request, FirstTry first);
  void hedge(Link& link, backend::Connection& lane);

  ViewKeeper& keeper_;
  Hedging hedging_;
  stats::Popularity<256> popularity_{std::chrono::seconds(1)};
  const LinkedView* view_ = nullptr;
  const ring::Ring* ring_ = nullptr;
  const std::vector<Link*>* member_links_ = nullptr;
  bool has_zone_ = false;
  bool has_first_zone_ = false;
  uint32_t turns_ = 0;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::pool

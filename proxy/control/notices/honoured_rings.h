// What is known of the claims that this proxy honours. It is kept here, since a claim is honoured for a moment after
// the news has dropped its ring.
#pragma once

#include "proxy/control/notices/own_rings.h"

namespace ketamux::control {

class HonouredRings {
 public:
  // `claimed` are the rings that some proxy claims now.
  void update(const notices::Ids& honoured, notices::Ids claimed, const OwnRings& own, const notices::News& news);
  // The entries that other pools' routes have given this one, while they still run. True if they have changed.
  bool set_routes(const notices::Ids& keys) { return std::exchange(routes_, keys) != keys; }

  // Those that could be read.
  [[nodiscard]] const std::map<notices::Id, notices::Ring>& rings() const { return rings_; }
  // If not, it is a debt.
  [[nodiscard]] bool is_ring(notices::Id claim) const { return ring_claims_.contains(claim); }
  [[nodiscard]] const notices::Ids& routes() const { return routes_; }
  // The keys of the past entries that all of these will leave.
  [[nodiscard]] const notices::Ids& running_past() const { return running_past_; }
  // Of those rings, this proxy's own, and the past.
  [[nodiscard]] const notices::Blobs& blobs() const { return blobs_; }

 private:
  void gather_blobs(const OwnRings& own, const notices::News& news);

  notices::Ids ring_claims_;
  std::map<notices::Id, notices::Ring> rings_;
  notices::Ids routes_;
  notices::Ids running_past_;
  notices::Blobs blobs_;
};

}  // namespace ketamux::control

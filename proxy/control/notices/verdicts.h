// Which servers are out, by what all proxies have found. Each proxy applies the same rule to the same notices, so their
// rings agree.
//
// With no fleet, a server is out if any proxy says so, as long as half of the servers stay; beyond that, only if all
// do. In a fleet it is out if more than half of the members say so.
#pragma once

#include "proxy/net/loop.h"
#include "proxy/notices/news.h"
#include "proxy/pool/view/view.h"

namespace ketamux::control {

class Verdicts {
 public:
  using Out = std::map<notices::Identity, pool::State>;

  // `own` is this proxy's notice, and `ring` the newest for its file. A fleet waits for `patience` for its last members
  // to find a server fit.
  void count(const notices::News& news, notices::Id owner, const notices::Notice& own,
             const notices::Identities& servers, const notices::Ring* ring, net::Duration patience, pool::Time now);
  [[nodiscard]] const Out& out() const { return out_; }

 private:
  Out out_;
  std::map<notices::Identity, pool::Time> fit_for_most_since_;
};

}  // namespace ketamux::control

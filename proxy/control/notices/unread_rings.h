// A notice can reach a board that has just lost the text of its ring, as in a flush_all, until its owner posts that
// again. A ring that cannot be read contests every key. But nobody uses a ring that this proxy has not heard, so it
// *awaits* the text for a moment, and meanwhile begins to use no ring either.
#pragma once

#include "proxy/net/loop.h"
#include "proxy/notices/news.h"

namespace ketamux::control {

class UnreadRings {
 public:
  // Takes those that it awaits out of the other proxies' `rings`.
  void hold_back(notices::Ids& rings, const notices::Ids& honoured, const notices::News& news, net::Time now,
                 net::Duration patience) {
    const auto before = std::exchange(awaited_since_, {});
    std::erase_if(rings, [&](notices::Id id) {
      const net::Time since = before.contains(id) ? before.at(id) : now;
      if (honoured.contains(id) || is_readable(id, news) || now - since >= patience) return false;
      awaited_since_[id] = since;
      return true;
    });
  }
  [[nodiscard]] bool is_awaiting() const { return !awaited_since_.empty(); }

 private:
  static bool is_readable(notices::Id id, const notices::News& news) {
    const notices::Ring* const ring = news.ring(id);
    return ring != nullptr && std::ranges::all_of(ring->coverage.rings, [&](const notices::Spread& spread) {
             return news.blobs().contains(spread.layout) && news.blobs().contains(spread.servers);
           });
  }

  std::map<notices::Id, net::Time> awaited_since_;
};

}  // namespace ketamux::control

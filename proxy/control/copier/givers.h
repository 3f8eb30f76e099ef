// Which servers have to be walked, by which proxy, and when.
#pragma once

#include "proxy/control/notices/notice_keeper.h"

namespace ketamux::control {

// At once, for one purpose.
constexpr size_t kMostWalks = 4;

// Those in service that may be the primary of a key with a follower.
std::set<pool::ServerId> givers_of(const pool::PoolView& view);

inline notices::Id mark_of(const notices::Ring* ring) { return ring != nullptr ? ring->shape + ring->version : 0; }
// Among the proxies that copy these keys, and have the ring with this mark if one is given.
bool is_own_share(const NoticeKeeper& keeper, notices::Id keys, notices::Identity server,
                  std::optional<notices::Id> mark);

// Why no walk may begin now, or nothing.
std::string obstacle_in(const pool::PoolView& view, net::Loop& loop);

// If not, only those that the routes send to it: the rest may be another pool's. A mirror has no routes.
inline bool takes_any_key(const conf::Pool& settings, const pool::PoolView& view) {
  return settings.takes_any_key() || view.keys->rules().empty();
}

}  // namespace ketamux::control

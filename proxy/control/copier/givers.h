// Which servers the copier has to walk.
#pragma once

#include "proxy/pool/view/view.h"

namespace ketamux::control {

// Those in service that may be the primary of a key with a follower.
std::set<pool::ServerId> givers_of(const pool::PoolView& view);

// If not, only those that the routes send to it: the rest may be another pool's. A mirror has no routes.
inline bool takes_any_key(const conf::Pool& settings, const pool::PoolView& view) {
  return settings.takes_any_key() || view.keys->rules().empty();
}

}  // namespace ketamux::control

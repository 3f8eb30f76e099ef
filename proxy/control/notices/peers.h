// The other proxies of a pool as the admin port shows them, and what disagreeing with them costs.
#pragma once

#include "proxy/control/notices/standing.h"
#include "proxy/control/status.h"

namespace ketamux::control {

// Of the keys, by a sample: those that are disputed, or have no place left that can be believed.
double contested_share(const pool::PoolView& view);
// With a `key`, only those that disagree on it.
std::vector<PeerStatus> peers_of(const pool::PoolView& view, const NoticeKeeper& keeper, const StandingMaker& maker,
                                 std::optional<std::string_view> key = std::nullopt);

}  // namespace ketamux::control

// What the runs went through, to show that the checks had something to check.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ketamux::simulation {

// clang-format off
enum class Event : uint8_t {
  runs, hits, ejections, overflows, refetches, reloads, copies, touches, appends, expiries, cas_wins, cas_losses, lock_contests,
  strict_lock_contests, stand_in_outages, bursts, long_storms, restarts, quick_restarts, version_changes, evictions,
  slab_moves, renumbered_by_slab_move, renumbered_by_read, stores_without_room, stores_without_cas,
  stores_behind_proxy, commands_in_old_dialect, refused_flushes, name_moves, failed_lookups, stats_readings,
  placeholders, too_old_errors, busy_errors, proxy_restarts, proxy_crashes, fleet_views, store_restores, disputes,
  lapsed_leases, store_outages, member_cuts, disputed_errors, shared_reads, hedged_reads, rescued_reads, near_hits,
  shadows, spares_in_use, takeovers, failed_takeovers, key_dumps, whole_moves, renewals, holds
};
constexpr auto kEventNames = std::to_array<std::string_view>({
  "runs", "hits", "ejections", "overflows", "refetches", "reloads", "copies", "touches", "appends", "expiries", "cas_wins", "cas_losses",
  "lock_contests", "strict_lock_contests", "stand_in_outages", "bursts", "long_storms", "restarts", "quick_restarts",
  "version_changes", "evictions", "slab_moves", "renumbered_by_slab_move", "renumbered_by_read",
  "stores_without_room", "stores_without_cas", "stores_behind_proxy", "commands_in_old_dialect", "refused_flushes",
  "name_moves", "failed_lookups", "stats_readings", "placeholders", "too_old_errors", "busy_errors",
  "proxy_restarts", "proxy_crashes", "fleet_views", "store_restores", "disputes", "lapsed_leases", "store_outages",
  "member_cuts", "disputed_errors", "shared_reads", "hedged_reads", "rescued_reads", "near_hits", "shadows",
  "spares_in_use", "takeovers", "failed_takeovers", "key_dumps", "whole_moves", "renewals", "holds"
});
// clang-format on
static_assert(kEventNames.size() == static_cast<size_t>(Event::holds) + 1);

using Coverage = std::array<size_t, kEventNames.size()>;

}  // namespace ketamux::simulation

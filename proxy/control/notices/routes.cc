#include "proxy/control/notices/routes.h"

namespace ketamux::control {
namespace {

// `ended` is 0 while the routes are still in use.
void note_bypass(PoolNotices& pool, const notices::Coverage& bypassing, notices::Tick ended) {
  if (ended == 0) {
    pool.routes[past_key_of(bypassing)] = bypassing;
    return;
  }
  const uint64_t before = pool.keeper.news().history_version();
  pool.keeper.news().put_past(past_key_of(bypassing), {.coverage = bypassing}, ended, {});
  if (pool.keeper.news().history_version() != before) pool.keeper.step();
}

}  // namespace

void pass_on_routes(const pool::View& view, const std::vector<std::shared_ptr<PoolNotices>>& all) {
  for (const auto& each : all) each->routes.clear();
  for (size_t from = 0; from < all.size() && all.size() > 1; ++from) {
    const notices::Rules own = rules_of(*view.pools[from]->keys);
    const auto pass_on = [&](const notices::Coverage& theirs, notices::Tick ended) {
      if (theirs.rings.empty() || theirs.rules == own || theirs.pool != view.config->pools[from].name) return;
      const pool::RoutedKeys kept = keys_of(theirs.rules).all_others();
      for (size_t to = 0; to < all.size(); ++to) {
        if (to != from && view.pools[to]->keys->gains_over(kept))
          note_bypass(*all[to], {{}, view.config->pools[to].name, rules_of(kept)}, ended);
      }
    };
    for (const auto& entry : all[from]->keeper.honoured().rings()) pass_on(entry.second.coverage, 0);
    for (const auto& entry : all[from]->keeper.news().past()) pass_on(entry.second.coverage, entry.second.tick);
  }
}

}  // namespace ketamux::control

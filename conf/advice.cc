#include "conf/advice.h"

#include <fmt/format.h>

#include <cmath>

#include "conf/values.h"
#include "ring/dialect.h"

namespace ketamux::conf {
namespace {

// Classic ketama's 160 points stay within a third, even with hundreds of backends.
constexpr double kTolerance = 0.5;

}  // namespace

std::vector<std::string> warnings_about(const Config& config, size_t pool_index, const std::vector<double>& shares) {
  const Pool& pool = config.pools[pool_index];
  const ring::Dialect& dialect = dialect_of(pool.ring.style);
  std::vector<std::string> warnings;

  std::vector<ring::Member> members = pool.members();
  if (!dialect.has_weights() &&
      std::ranges::any_of(members, [](const ring::Member& each) { return each.weight != 1; })) {
    warnings.push_back(fmt::format("the {} style has no weights, so these move no key", dialect.name));
    for (ring::Member& member : members) member.weight = 1;
  }
  ring::LiveSet live;
  for (const Backend& backend : pool.backends) live.push_back(!backend.is_drained);
  const std::vector<double> due = weight_shares(members, live);
  size_t worst = 0;
  const auto error_of = [&](size_t i) { return live[i] ? std::abs(shares[i] / due[i] - 1) : 0; };
  for (size_t i = 0; i < members.size(); ++i) worst = error_of(i) > error_of(worst) ? i : worst;
  if (error_of(worst) > kTolerance && pool.discoveries.empty()) {
    warnings.push_back(fmt::format("the ring spreads keys badly: {} gets {:.3g}% of them, and is due {:.3g}%",
                                   members[worst].name, 100 * shares[worst], 100 * due[worst]));
  }

  if (pool.ring.replicas > members.size() && pool.discoveries.empty()) {
    warnings.push_back(
        fmt::format("{} replicas need as many backends, and there are {}", pool.ring.replicas, members.size()));
  }
  if (pool.ring.replicas == 1 && pool.hedge.after && config.pools.size() == 1)
    warnings.emplace_back("'hedge_after' needs 'replicas' of 2 or more");
  const auto is_near = [&](const Backend& backend) { return config.is_in_own_zone(backend); };
  if (!config.zone.empty() && pool.ring.replicas > 1 && std::ranges::none_of(pool.backends, is_near))
    warnings.push_back(fmt::format("no backend is in this proxy's zone {}", quote(config.zone)));
  if (!config.zone.empty() &&
      std::ranges::all_of(config.pools, [](const Pool& each) { return each.ring.replicas == 1; }))
    warnings.emplace_back("'zone' chooses among replicas, and there is only one");

  const bool is_routed = !config.listen.empty() && std::ranges::count(config.routes, pool_index, &Route::pool) != 0;
  if (pool.listen.empty() && !is_routed)
    warnings.emplace_back("no client can reach it: give it a 'listen', or a route from the top-level one");
  return warnings;
}

}  // namespace ketamux::conf

#include "proxy/freshness/scope.h"

#include <algorithm>

namespace ketamux::freshness {

Scope::Scope(const conf::Config& config, size_t pool) {
  // Shortest first, so that a route which makes no difference to this pool can be left out.
  for (auto route = config.routes.rbegin(); route != config.routes.rend(); ++route) {
    if (covers(route->prefix) != (route->pool == pool))
      rules_.insert(rules_.begin(), {route->prefix, route->pool == pool});
  }
}

bool Scope::covers(std::string_view key) const {
  const auto rule = std::ranges::find_if(rules_, [&](const Rule& each) { return key.starts_with(each.prefix); });
  return rule != rules_.end() && rule->is_covered;
}

// Any key goes where the longest of all these prefixes that it starts with goes.
bool Scope::gains_over(const Scope& older) const {
  const auto is_gained = [&](const Rule& rule) { return covers(rule.prefix) && !older.covers(rule.prefix); };
  return this != &older && (std::ranges::any_of(rules_, is_gained) || std::ranges::any_of(older.rules_, is_gained));
}

}  // namespace ketamux::freshness

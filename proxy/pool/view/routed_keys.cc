#include "proxy/pool/view/routed_keys.h"

#include <algorithm>

namespace ketamux::pool {

RoutedKeys::RoutedKeys(const conf::Config& config, size_t pool) {
  for (size_t i = config.routes.size(); i-- > 0;) add(config.routes[i].prefix, config.routes[i].pool == pool);
}

void RoutedKeys::add(const std::string& prefix, bool is_covered) {
  if (covers(prefix) != is_covered) rules_.insert(rules_.begin(), {prefix, is_covered});
}

bool RoutedKeys::covers(std::string_view key) const {
  const auto rule = std::ranges::find_if(rules_, [&](const Rule& each) { return key.starts_with(each.prefix); });
  return rule != rules_.end() && rule->is_covered;
}

// Any key goes where the longest of all these prefixes that it starts with goes.
bool RoutedKeys::gains_over(const RoutedKeys& older) const {
  const auto is_gained = [&](const Rule& rule) { return covers(rule.prefix) && !older.covers(rule.prefix); };
  return this != &older && (std::ranges::any_of(rules_, is_gained) || std::ranges::any_of(older.rules_, is_gained));
}

}  // namespace ketamux::pool

#include "proxy/freshness/scope.h"

#include <algorithm>

namespace ketamux::freshness {

Scope::Scope(const conf::Config& config, size_t pool) {
  for (size_t i = config.routes.size(); i-- > 0;) add(config.routes[i].prefix, config.routes[i].pool == pool);
}

Scope::Scope(const Scope& one, const Scope& other) {
  std::vector<Rule> rules = one.rules_;
  rules.insert(rules.end(), other.rules_.begin(), other.rules_.end());
  std::ranges::sort(rules, {}, [](const Rule& rule) { return rule.prefix.size(); });
  for (const Rule& rule : rules) add(rule.prefix, one.covers(rule.prefix) || other.covers(rule.prefix));
}

void Scope::add(const std::string& prefix, bool is_covered) {
  if (covers(prefix) != is_covered) rules_.insert(rules_.begin(), {prefix, is_covered});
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

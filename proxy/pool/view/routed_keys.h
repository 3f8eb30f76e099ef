// The keys that the routes send to one pool. While a key goes to another, this one misses its writes. A route that
// strips its prefix does not count: like a listener, it is one more address of its pool.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "conf/config.h"

namespace ketamux::pool {

class RoutedKeys {
 public:
  struct Rule {
    std::string prefix;
    bool is_covered;

    bool operator==(const Rule&) const = default;
  };

  RoutedKeys(const conf::Config& config, size_t pool) {
    for (size_t i = config.routes.size(); i-- > 0;)
      add({config.routes[i].prefix, config.routes[i].pool == pool && config.routes[i].strip == 0});
  }
  explicit RoutedKeys(std::vector<Rule> rules = {}) : rules_(std::move(rules)) {}
  static RoutedKeys all() { return RoutedKeys().all_others(); }

  [[nodiscard]] bool covers(std::string_view key) const {
    const auto rule = std::ranges::find_if(rules_, [&](const Rule& each) { return key.starts_with(each.prefix); });
    return rule != rules_.end() && rule->is_covered;
  }
  // Whether this covers a key that `older` did not. Any key goes where the longest prefix that it starts with goes.
  [[nodiscard]] bool gains_over(const RoutedKeys& older) const {
    const auto is_gained = [&](const Rule& rule) { return covers(rule.prefix) && !older.covers(rule.prefix); };
    return this != &older && (std::ranges::any_of(rules_, is_gained) || std::ranges::any_of(older.rules_, is_gained));
  }
  [[nodiscard]] bool differs_from(const RoutedKeys& other) const {
    return gains_over(other) || other.gains_over(*this);
  }
  [[nodiscard]] RoutedKeys all_others() const {
    std::vector<Rule> rules = rules_;
    if (rules.empty() || !rules.back().prefix.empty()) rules.push_back({"", false});
    for (Rule& rule : rules) rule.is_covered = !rule.is_covered;
    return RoutedKeys(std::move(rules));
  }
  [[nodiscard]] RoutedKeys together_with(const RoutedKeys& other) const {
    std::set<std::pair<size_t, std::string>> by_length;
    for (const auto* rules : {&rules_, &other.rules_}) {
      for (const Rule& rule : *rules) by_length.emplace(rule.prefix.size(), rule.prefix);
    }
    RoutedKeys both;
    for (const auto& [length, prefix] : by_length) both.add({prefix, covers(prefix) || other.covers(prefix)});
    return both;
  }
  [[nodiscard]] const std::vector<Rule>& rules() const { return rules_; }

 private:
  // The shortest prefix has to come first, so that a rule which makes no difference can be left out.
  void add(const Rule& rule) {
    if (covers(rule.prefix) != rule.is_covered) rules_.insert(rules_.begin(), rule);
  }

  std::vector<Rule> rules_;  // the longest first
};

}  // namespace ketamux::pool

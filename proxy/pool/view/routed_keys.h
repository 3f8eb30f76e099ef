// The keys that the routes send to one pool. While a key goes to another, this one misses its writes.
#pragma once

#include <string>
#include <vector>

#include "conf/config.h"

namespace ketamux::pool {

class RoutedKeys {
 public:
  struct Rule {
    std::string prefix;
    bool is_covered;
  };

  RoutedKeys(const conf::Config& config, size_t pool);
  explicit RoutedKeys(std::vector<Rule> rules) : rules_(std::move(rules)) {}

  [[nodiscard]] bool covers(std::string_view key) const;
  // Whether this covers a key that `older` did not.
  [[nodiscard]] bool gains_over(const RoutedKeys& older) const;

  [[nodiscard]] bool differs_from(const RoutedKeys& other) const {
    return gains_over(other) || other.gains_over(*this);
  }
  [[nodiscard]] const std::vector<Rule>& rules() const { return rules_; }

 private:
  // The shortest first, so that a rule which makes no difference can be left out.
  void add(const std::string& prefix, bool is_covered);

  std::vector<Rule> rules_;  // the longest first
};

}  // namespace ketamux::pool

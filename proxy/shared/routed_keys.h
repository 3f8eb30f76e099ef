// The keys that the routes send to one pool. While a key goes to another, this one misses its writes.
#pragma once

#include <string>
#include <vector>

#include "conf/config.h"

namespace ketamux::shared {

class RoutedKeys {
 public:
  RoutedKeys(const conf::Config& config, size_t pool);

  [[nodiscard]] bool covers(std::string_view key) const;
  // Whether this covers a key that `older` did not.
  [[nodiscard]] bool gains_over(const RoutedKeys& older) const;

 private:
  struct Rule {
    std::string prefix;
    bool is_covered;
  };

  // The shortest first, so that a rule which makes no difference can be left out.
  void add(const std::string& prefix, bool is_covered);

  std::vector<Rule> rules_;  // the longest first
};

}  // namespace ketamux::shared

// Builds the config that an import prints. Its nodes have the places of their originals, so that a mistake in it points
// into the user's file.
#pragma once

#include <set>

#include "conf/document.h"

namespace ketamux::conf {

// Gives out valid names that differ in more than letter case, each as close to the wish as it can be.
class Names {
 public:
  std::string take(const std::string& wish);

 private:
  std::set<std::string> taken_;
};

// Whether this host can listen on an address of IPv6. If not, a config that lists one does not start.
bool has_ipv6();
// The first port from `usual` on that no listener and no backend on this host has.
uint16_t free_port(const Node& config, uint16_t usual);
// Sets `admin` if its usual port is taken, and says so.
void place_admin(Node& config, std::vector<std::string>& notes);

// Throws Mistake unless the result is a valid config.
std::string to_yaml(const Node& config);

}  // namespace ketamux::conf

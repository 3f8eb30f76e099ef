#include "proxy/fleet/drains.h"

#include <map>

namespace ketamux::fleet {
namespace {

// A discovered host may get the address that another has had.
using Server = std::pair<std::string, std::string>;
Server server_of(const conf::Backend& backend) { return {backend.address.text(), backend.host_name}; }

void pass_on(const Drains& drains, const conf::Pool& before, const conf::Pool& after, Drains& passed) {
  std::map<Server, std::string> former_names;
  for (const conf::Backend& backend : before.backends) former_names[server_of(backend)] = backend.name;
  for (const conf::Backend& backend : after.backends) {
    const auto former = former_names.find(server_of(backend));
    const bool is_drained = former != former_names.end()
                                ? drains.contains({before.name, former->second})
                                : after.name == before.name && drains.contains({before.name, backend.name});
    if (is_drained) passed.emplace(after.name, backend.name);
  }
}

}  // namespace

Drains drains_under(const conf::Config& after, const conf::Config& before, const Drains& drains) {
  Drains passed;
  for (const conf::Pool& from : before.pools) {
    const auto first = drains.lower_bound({from.name, ""});
    if (first == drains.end() || first->first != from.name) continue;
    for (const conf::Pool& to : after.pools) {
      if (to.name == from.name || to.is_same_cache_as(from)) pass_on(drains, from, to, passed);
    }
  }
  return passed;
}

}  // namespace ketamux::fleet

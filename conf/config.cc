#include "conf/config.h"

namespace ketamux::conf {

std::vector<ring::Member> Pool::members() const {
  std::vector<ring::Member> all;
  all.reserve(backends.size());
  for (const Backend& backend : backends) all.push_back({backend.name, backend.weight, backend.label, backend.zone});
  return all;
}

size_t Config::pool_named(std::string_view name) const {
  const auto found = std::ranges::find(pools, name, &Pool::name);
  return found == pools.end() ? kNoPool : found - pools.begin();
}

std::vector<Address> Config::listeners() const {
  std::vector<Address> all = listen;
  for (const Pool& pool : pools) all.insert(all.end(), pool.listen.begin(), pool.listen.end());
  return all;
}

size_t Config::backend_count() const {
  size_t count = 0;
  for (const Pool& pool : pools) count += pool.backends.size();
  return count;
}

}  // namespace ketamux::conf

#include "conf/config.h"

#include "conf/values.h"
#include "ring/dialect.h"

namespace ketamux::conf {

void Pool::name_by_address(Backend& backend, const std::string& written, const Address& address) const {
  backend.name = written;
  backend.label = ring::dialect_of(ring.style).label_of(written, address.host, address.port);
  if (backend.label == backend.name) backend.label.clear();
}

bool Pool::has_ring_and_backends_of(const Pool& other) const {
  return ring == other.ring && std::ranges::is_permutation(backends, other.backends);
}

bool Pool::is_same_cache_as(const Pool& other) const {
  return cache() == other.cache() ||
         (cache_name.empty() && other.cache_name.empty() && has_ring_and_backends_of(other));
}

std::vector<ring::Member> Pool::members() const {
  std::vector<ring::Member> all;
  all.reserve(backends.size());
  for (const Backend& backend : backends) all.push_back(backend.as_member());
  return all;
}

ring::LiveSet Pool::in_service() const {
  const bool needs_spares =
      std::ranges::any_of(backends, [](const Backend& each) { return each.is_drained && !each.is_spare; });
  ring::LiveSet live;
  for (const Backend& backend : backends) live.push_back(!backend.is_drained && (!backend.is_spare || needs_spares));
  return live;
}

ring::Ring Pool::ring_in_service() const {
  const ring::Layout whole = layout();
  const ring::LiveSet live = in_service();
  return live == whole.full() ? whole.ring : whole.ring.rebuilt_with(live);
}

std::vector<Backend> Pool::discovered_by(const std::string& origin) const {
  std::vector<Backend> found;
  std::ranges::copy_if(backends, std::back_inserter(found), [&](const Backend& backend) {
    return backend.origin == origin && !backend.address.leads_nowhere();
  });
  return found;
}

bool Config::has_discoveries() const {
  return std::ranges::any_of(pools, [](const Pool& pool) { return !pool.discoveries.empty(); });
}

bool Config::has_clients(size_t pool) const {
  return !pools[pool].listen.empty() || (!listen.empty() && std::ranges::count(routes, pool, &Route::pool) != 0);
}

std::pair<size_t, std::string_view> Config::resolve(std::string_view key) const {
  const Route* const route = route_of(key);
  if (route == nullptr) return {pools.size() == 1 ? 0 : kNoPool, key};
  return {route->strip < key.size() ? route->pool : kNoPool,
          route->strip < key.size() ? key.substr(route->strip) : key};
}

std::optional<std::string_view> Config::prefix_for(size_t pool, std::string_view stored) const {
  constexpr size_t kLongestKey = 250;
  if (const Route* const plain = route_of(stored); plain != nullptr && plain->pool == pool && plain->strip == 0)
    return "";
  for (size_t i = routes.size(); pools[pool].has_stripping_route && i-- > 0;) {
    const std::string_view prefix = std::string_view(routes[i].prefix).substr(0, routes[i].strip);
    if (routes[i].pool == pool && prefix.size() + stored.size() <= kLongestKey &&
        route_of(std::string(prefix).append(stored)) == &routes[i])
      return prefix;
  }
  return std::nullopt;
}

std::set<std::string> Config::far_pools_of(size_t pool) const {
  std::set<std::string> names(pools[pool].invalidate.begin(), pools[pool].invalidate.end());
  for (const Route& route : routes) {
    if (route.pool == pool) names.insert(route.also.begin(), route.also.end());
  }
  return names;
}

void Config::assign_roles() {
  std::set<std::string> far;
  for (size_t i = 0; i < pools.size(); ++i) far.merge(far_pools_of(i));
  for (Pool& pool : pools) {
    pool.access.forwards = far.contains(pool.name);
    pool.is_remote = pool.access.forwards && pool.listen.empty();
    pool.has_stripping_route = false;
  }
  for (const Route& route : routes) {
    Pool& pool = pools[route.pool];
    pool.has_stripping_route = pool.has_stripping_route || route.strip != 0;
    // A route that passes writes on is how clients reach their own region.
    pool.is_remote = pool.is_remote && route.strip != 0 && route.also.empty();
  }
  // Another region's proxies have this file with the regions swapped, so their name for its cache is that of the first
  // pool which forwards to it.
  for (Pool& pool : pools) pool.name_in_its_region.clear();
  for (size_t i = pools.size(); i-- > 0;) {
    for (const std::string& name : pools[i].is_remote ? std::set<std::string>() : far_pools_of(i)) {
      if (const size_t other = pool_named(name); other != kNoPool && pools[other].is_remote)
        pools[other].name_in_its_region = pools[i].name;
    }
  }
}

bool Config::is_mirror(size_t pool) const {
  return std::ranges::any_of(pools,
                             [&](const Pool& each) { return each.mirror && each.mirror->pool == pools[pool].name; });
}

bool Config::is_in_own_zone(const Backend& backend) const { return !zone.empty() && lower_case(backend.zone) == zone; }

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

bool Config::is_own_address(const Address& address) const {
  return reaches(address, admin) ||
         std::ranges::any_of(listeners(), [&](const Address& listener) { return reaches(address, listener); });
}

Config Config::with_layout_of(const Config& other) const {
  Config mixed = *this;
  mixed.routes = other.routes;
  mixed.pools.clear();
  for (const Pool& theirs : other.pools) {
    const size_t own = pool_named(theirs.name);
    Pool& pool = mixed.pools.emplace_back(pools[own == kNoPool ? 0 : own]);
    if (own == kNoPool) {
      pool.listen.clear();
      pool.near_cache.reset();
      pool.mirror.reset();
      pool.invalidate.clear();
    }
    pool.name = theirs.name;
    pool.cache_name = theirs.cache_name;
    pool.backends = theirs.backends;
    pool.ring = theirs.ring;
    pool.on_failure = theirs.on_failure;
    pool.warm_up = theirs.warm_up;
  }
  for (const Pool& pool : pools) {
    if (other.pool_named(pool.name) == kNoPool) mixed.absent_pools.push_back(pool);
  }
  mixed.assign_roles();
  return mixed;
}

}  // namespace ketamux::conf

#include "conf/config.h"

#include "conf/values.h"
#include "ring/dialect.h"

namespace ketamux::conf {

void Pool::name_by_address(Backend& backend, const std::string& written, const Address& address) const {
  backend.name = written;
  backend.label = ring::dialect_of(ring.style).label_of(written, address.host, address.port);
  if (backend.label == backend.name) backend.label.clear();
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
  return mixed;
}

}  // namespace ketamux::conf

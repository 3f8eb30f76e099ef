#include "conf/advice.h"

#include <fmt/format.h>

#include <cmath>

#include "conf/values.h"
#include "proxy/security/users.h"
#include "ring/dialect.h"

namespace ketamux::conf {
namespace {

using Warnings = std::vector<std::string>;

// Classic ketama's 160 points stay within a third, even with hundreds of backends.
constexpr double kRingTolerance = 0.5;
constexpr double kHashTolerance = 0.3;
constexpr size_t kOrdinaryKeys = 100'000;

// The member whose part is furthest from its due, by more than `tolerance` of that due.
std::optional<size_t> worst_of(const std::vector<double>& parts, const std::vector<double>& due, auto tolerance) {
  std::optional<size_t> worst;
  double largest = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const double error = due[i] == 0 ? 0 : std::abs(parts[i] / due[i] - 1);
    if (error <= std::max(largest, tolerance(due[i]))) continue;
    largest = error;
    worst = i;
  }
  return worst;
}

// A weak hash puts keys that differ only in their last digits close together.
void check_hash(const Pool& pool, const ring::Ring& ring, const std::vector<double>& shares, Warnings& warnings) {
  const auto tolerance = [](double due) { return std::max(kHashTolerance, 6 / std::sqrt(due * kOrdinaryKeys)); };
  for (const std::string_view stem : {"key-", "user:"}) {
    std::vector<double> counted(shares.size());
    for (size_t i = 0; i < kOrdinaryKeys; ++i) counted[ring.owner(fmt::format("{}{}", stem, i))] += 1.0 / kOrdinaryKeys;
    if (const std::optional<size_t> worst = worst_of(counted, shares, tolerance)) {
      warnings.push_back(fmt::format(
          "the hash {} spreads ordinary keys badly: of {}0 to {}{}, {} gets {:.3g}%, and has {:.3g}% of the ring",
          function_of(pool.ring.hash).name, stem, stem, kOrdinaryKeys - 1, pool.backends[*worst].name,
          100 * counted[*worst], 100 * shares[*worst]));
      return;
    }
  }
}

void check_spread(const Pool& pool, const ring::Ring& ring, Warnings& warnings) {
  const ring::Dialect& dialect = dialect_of(pool.ring.style);
  std::vector<ring::Member> members = pool.members();
  const auto is_weighted = [](const ring::Member& each) { return each.weight != 1 && !each.is_spare; };
  if (!dialect.has_weights() && std::ranges::any_of(members, is_weighted)) {
    warnings.push_back(fmt::format("the {} style has no weights, so these move no key", dialect.name));
    for (ring::Member& member : members) member.weight = 1;
  }
  for (ring::Member& member : members) {
    for (const ring::Alias& alias : member.aliases) member.weight += alias.weight;
  }
  const ring::LiveSet live = pool.in_service();
  bool uses_spares = false;
  for (size_t i = 0; i < live.size(); ++i) uses_spares = uses_spares || (live[i] && members[i].is_spare);
  // mcrouter's hashes are even, and its first zone has all the first copies.
  if (!pool.discoveries.empty() || uses_spares || pool.ring.style == ring::Style::mcrouter) return;
  const std::vector<double> shares = ring.shares();
  const std::vector<double> due = weight_shares(members, live);
  if (const std::optional<size_t> worst = worst_of(shares, due, [](double /*due*/) { return kRingTolerance; })) {
    warnings.push_back(fmt::format("the ring spreads keys badly: {} gets {:.3g}% of them, and is due {:.3g}%",
                                   members[*worst].name, 100 * shares[*worst], 100 * due[*worst]));
  } else if (dialect.hashes.size() > 1) {
    check_hash(pool, ring, shares, warnings);
  }
}

void check_reads(const Config& config, const Pool& pool, Warnings& warnings) {
  const auto homes = static_cast<size_t>(std::ranges::count(pool.backends, false, &Backend::is_spare));
  if (pool.ring.replicas > homes && pool.discoveries.empty())
    warnings.push_back(fmt::format("{} replicas need as many backends, and there {} {}", pool.ring.replicas,
                                   homes == 1 ? "is" : "are", homes));
  const bool has_no_replicas =
      std::ranges::all_of(config.pools, [](const Pool& each) { return each.ring.replicas == 1; });
  if (has_no_replicas && pool.hedge.after) warnings.emplace_back("'hedge_after' needs 'replicas' of 2 or more");
  if (has_no_replicas && !config.zone.empty())
    warnings.emplace_back("'zone' chooses among replicas, and there is only one");
  const auto is_near = [&](const Backend& backend) { return config.is_in_own_zone(backend); };
  if (!config.zone.empty() && pool.ring.replicas > 1 && std::ranges::none_of(pool.backends, is_near))
    warnings.push_back(fmt::format("no backend is in this proxy's zone {}", quote(config.zone)));
}

void warn_of_shared_servers(const Config& config, Warnings& warnings) {
  for (const auto& [user, tenant] : *config.tenants) {
    if (tenant.pools.empty() || !tenant.has_all_keys()) continue;
    std::set<std::string> own;
    for (const Pool& pool : config.pools) {
      if (!tenant.has_pool(pool.name)) continue;
      for (const Backend& backend : pool.backends) own.insert(backend.address.text());
    }
    const auto is_own = [&own](const Backend& backend) { return own.contains(backend.address.text()); };
    const auto other = std::ranges::find_if(config.pools, [&, &access = tenant](const Pool& pool) {
      return !access.has_pool(pool.name) && std::ranges::any_of(pool.backends, is_own);
    });
    if (other != config.pools.end())
      warnings.push_back(
          fmt::format("{} can reach the keys of pool {}, which shares a server with one of its own; give it 'prefixes'",
                      quote(user), other->name));
  }
}

}  // namespace

std::vector<std::string> warnings_about_access(const Config& config) {
  if (!config.tenants) return {};
  Warnings warnings;
  const security::Users* users = nullptr;
  for (const Address& address : config.listeners()) {
    const auto asked = config.admissions.find(address.text());
    if (asked == config.admissions.end() || !asked->second.knows_users) {
      warnings.push_back(
          fmt::format("the listener {} does not ask who a client is, so all may do anything there", address.text()));
    } else if (asked->second.users) {
      users = asked->second.users.get();
    }
  }
  warn_of_shared_servers(config, warnings);
  const std::set<std::string> logins = users != nullptr ? users->names() : std::set<std::string>();
  for (const std::string& user : logins) {
    if (!config.tenants->contains(user))
      warnings.push_back(quote(user) + " can log in and is not listed, so may do nothing");
  }
  for (const auto& [user, tenant] : *config.tenants) {
    if (!logins.contains(user) && (!config.tls || config.tls->ca.empty()))
      warnings.push_back(quote(user) + " is not in users_file");
    if ((tenant.rights & Tenant::flush) != 0 && !tenant.has_all_keys())
      warnings.push_back(quote(user) +
                         " has only some prefixes, and so is refused flush_all, which would take all keys");
  }
  return warnings;
}

std::vector<std::string> warnings_about(const Config& config, size_t pool, const ring::Ring& ring) {
  Warnings warnings;
  check_spread(config.pools[pool], ring, warnings);
  check_reads(config, config.pools[pool], warnings);
  if (!config.has_clients(pool) && !config.is_mirror(pool) && !config.pools[pool].is_remote)
    warnings.emplace_back("no client can reach it: give it a 'listen', or a route from the top-level one");
  if (config.has_clients(pool) && config.is_mirror(pool))
    warnings.emplace_back(
        "it is a mirror and has clients too. What is mirrored to it may be stale, and they can read that");
  return warnings;
}

}  // namespace ketamux::conf

// The key `access`.
#pragma once

#include "conf/route_schema.h"

namespace ketamux::conf {

// An empty list is refused, since it could be meant as none or as all.
inline Tenant read_tenant(const Setting& setting, const std::vector<Pool>& pools) {
  constexpr uint64_t kMaxRate = 1'000'000'000;
  Tenant tenant;
  const auto read_pools = [&](const Setting& s) {
    for (const Setting& item : s.items()) tenant.pools.push_back(pools[read_pool_name(item, pools)].name);
    if (tenant.pools.empty()) s.refuse("name a pool, or leave this key out for all");
  };
  const auto read_keys = [&](const Setting& s) {
    tenant.prefixes = read_prefixes(s);
    if (tenant.prefixes.empty()) s.refuse("give a prefix, or leave this key out for all keys");
  };
  const auto read_rights = [&](const Setting& s) {
    tenant.rights = 0;
    for (const Setting& item : s.items()) tenant.rights |= 1U << item.choice<unsigned>(Tenant::kRightNames);
  };
  setting.read({{"pools", read_pools},
                {"prefixes", read_keys},
                {"allow", read_rights},
                {"clients", [&](const Setting& s) { tenant.clients = read_count(s, kMaxClients); }},
                {"rate", [&](const Setting& s) { tenant.rate = read_count(s, kMaxRate); }}});
  return tenant;
}

// With no user under it, it lets nobody in, so that removing the last opens no door.
inline Tenants read_tenants(const Setting& setting, const Config& config) {
  constexpr size_t kMaxTenants = 1024;
  if (std::ranges::none_of(config.admissions, [](const auto& each) { return each.second.knows_users; }))
    setting.refuse("nothing uses it: give a listener 'auth: true', or 'tls: true' with 'tls.client_ca'");
  Tenants tenants;
  for (const auto& [name, keys] : setting.entries()) {
    if (tenants.size() == kMaxTenants) name.refuse(fmt::format("more than {} users", kMaxTenants));
    if (name.text().find(':') != std::string::npos && name.text().find("://") == std::string::npos)
      name.refuse("a user's name holds no colon; passwords belong in users_file");
    tenants[read_name(name)] = read_tenant(keys, config.pools);
  }
  return tenants;
}

}  // namespace ketamux::conf

#include "proxy/control/notices/addresses.h"

#include "proxy/control/state/view_documents.h"

namespace ketamux::control {
namespace {

// For each member: the name by which it was discovered, if any, a space, and its address. Empty if its name says all.
using Addresses = std::vector<std::string>;

std::string_view blob_in(const notices::Blobs& blobs, notices::Id id) {
  return blobs.contains(id) ? std::string_view(*blobs.at(id)) : "";
}

std::optional<conf::Backend> backend_of(const std::string& name, const std::string& entry) try {
  const size_t space = entry.find(' ');
  return conf::Backend{.address = conf::parse_address(entry.empty() ? name : entry.substr(space + 1), 0),
                       .name = name,
                       .host_name = entry.substr(0, space)};
} catch (const std::invalid_argument&) {
  return std::nullopt;
}

}  // namespace

notices::Id add_addresses(const pool::Placement& placement, const pool::PoolView& view, notices::Blobs& blobs) {
  Addresses all(placement.servers.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const auto server = view.servers.find(placement.servers[i]);
    if (server == view.servers.end()) continue;
    const std::string address = server->second.address.text();
    if (address != placement.layout->members[i].name || !server->second.host_name.empty())
      all[i] = server->second.host_name + ' ' + address;
  }
  return std::ranges::all_of(all, &std::string::empty) ? 0 : notices::add_blob(blobs, notices::write(all));
}

std::map<notices::Identity, conf::Backend> backends_of(const notices::Ring& ring, const notices::Blobs& blobs) {
  std::map<notices::Identity, conf::Backend> found;
  for (size_t r = 0; r < std::min(ring.coverage.rings.size(), ring.addresses.size()); ++r) {
    const notices::Spread& spread = ring.coverage.rings[r];
    const auto layout = state::read_ring(blob_in(blobs, spread.layout));
    const auto servers = identities_of(spread, blobs);
    if (!layout || !servers || servers->size() != layout->second.size()) continue;
    const auto addresses = ring.addresses[r] == 0 ? Addresses(servers->size())
                                                  : notices::read<Addresses>(blob_in(blobs, ring.addresses[r]));
    if (!addresses || addresses->size() != servers->size()) continue;
    for (size_t i = 0; i < servers->size(); ++i) {
      const ring::Member& member = layout->second[i];
      const bool is_live = member.is_spare == (std::ranges::count(spread.flipped, i) != 0);
      const auto backend = is_live && (*servers)[i] != 0 ? backend_of(member.name, (*addresses)[i]) : std::nullopt;
      if (backend && !backend->address.leads_nowhere()) found.emplace((*servers)[i], *backend);
    }
  }
  return found;
}

}  // namespace ketamux::control

#include "ring/ring.h"

#include "ring/modula.h"
#include "ring/native_continuum.h"
#include "ring/rendezvous.h"

namespace ketamux::ring {
namespace {

std::unique_ptr<Distribution> distribute(Method method, const std::vector<Member>& members) {
  const LiveSet all(members.size(), true);
  switch (method) {
    case Method::rendezvous: return std::make_unique<Rendezvous>(members, all);
    case Method::modula: return std::make_unique<Modula>(members, all);
    case Method::ketama: break;
  }
  return native_continuum(members);
}

}  // namespace

std::string_view HashTag::hashed_part(std::string_view key) const {
  const size_t first = key.find(open);
  if (first == std::string_view::npos) return key;
  const size_t last = key.find(close, first + 1);
  if (last == std::string_view::npos || last == first + 1) return key;
  return key.substr(first + 1, last - first - 1);
}

Ring::Ring(const Settings& settings, const std::vector<Member>& members)
    : hash_tag_(settings.hash_tag), distribution_(distribute(settings.distribution, members)) {}

Ring Ring::rebuilt_with(const LiveSet& live) const {
  Ring rebuilt = *this;
  rebuilt.distribution_ = distribution_->rebuilt_with(live);
  return rebuilt;
}

}  // namespace ketamux::ring

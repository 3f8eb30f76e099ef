#include "proxy/routing/router.h"

namespace ketamux::routing {

[[gnu::flatten]] bool Router::route(Request& request, Caller& caller) {
  request.fails_as_miss = pool().read_errors == conf::ReadErrors::miss;
  if (needs_tour(request)) {
    start_tour(request, caller);
    return true;
  }
  const auto [owner, home, floor] = links_.snapshot()->history.place(request.key());
  if (owner != home) links_[home].missed(request);
  const auto failure = owner == ring::kNobody ? Failure::no_backend : links_[owner].send(request, floor);
  if (!failure) return request.settling;
  caller.on_failure(request, *failure);
  return false;
}

bool Router::needs_tour(const Request& request) const {
  if (request.writes() && (links_.holds_writes() || request.verb == protocol::Verb::flush_all)) return true;
  const Snapshot& snapshot = *links_.snapshot();
  return snapshot.spreads_keys() && (pool().ring.replicas > 1 || snapshot.places_of(request.key()).is_spread());
}

void Router::start_tour(Request& request, Caller& caller) {
  const auto place = tours_.emplace(tours_.end());
  place->emplace(links_, request, caller).start([this, place] { tours_.erase(place); });
}

}  // namespace ketamux::routing

#include "proxy/filters/listener.h"

#include <algorithm>

namespace ketamux::filters {

void Listener::update() {
  const conf::Config& config = *routes_.config;
  size_t pool = conf::Config::kNoPool;
  if (own_pool_) {
    pool = config.pool_named(*own_pool_);
  } else if (config.routes.size() == 1 && config.routes[0].prefix.empty()) {
    pool = config.routes[0].pool;
  }
  only_destination_ = pool == conf::Config::kNoPool ? nullptr : &routes_.pools[pool];
  only_handler_ = only_destination_ == nullptr ? nullptr : only_destination_->handler;
}

void Listener::submit_by_prefix(Request& request, Caller& caller) const {
  if (const Destination* const destination = destination_of(request.key()))
    return destination->handler->submit(request, caller);
  request.fails_as_miss = routes_.config->unrouted_reads == conf::ReadErrors::miss;
  caller.on_failure(request, Failure::no_pool);
}

const Destination* Listener::destination_of(std::string_view key) const {
  if (only_destination_ != nullptr || own_pool_) return only_destination_;
  const size_t pool = routes_.config->route(key);
  return pool == conf::Config::kNoPool ? nullptr : &routes_.pools[pool];
}

std::vector<const Destination*> Listener::destinations() const {
  if (only_destination_ != nullptr) return {only_destination_};
  std::vector<const Destination*> all;
  if (own_pool_) return all;
  for (const conf::Route& route : routes_.config->routes) {
    if (std::ranges::count(all, &routes_.pools[route.pool]) == 0) all.push_back(&routes_.pools[route.pool]);
  }
  return all;
}

}  // namespace ketamux::filters

// A listening address as one worker's clients know it: the handler that finds the pool for each of their keys.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "conf/config.h"
#include "proxy/pool/handler.h"

namespace ketamux::filters {

struct Destination {
  const conf::Pool* settings;
  Handler* handler;
};

// The config that a worker routes by, and where the requests for each of its pools go.
struct Routes {
  uint32_t config_number = 0;
  std::shared_ptr<const conf::Config> config;
  std::vector<Destination> pools;  // in the config's order
  std::vector<Handler*> by_route;  // the same
};

// It lasts even if the address is removed from the config, because its clients stay.
class Listener final : public Handler {
 public:
  Listener(const Routes& routes, std::string address) : routes_(routes), address_(std::move(address)) {}

  // With no pool, the routes decide.
  void configure(std::optional<std::string> pool, conf::Admission admission) {
    own_pool_ = std::move(pool);
    admission_ = std::move(admission);
  }

  // Call it whenever the routes have changed.
  void update() {
    const conf::Config& config = *routes_.config;
    size_t pool = conf::Config::kNoPool;
    if (own_pool_) {
      pool = config.pool_named(*own_pool_);
    } else if (config.routes.size() == 1 && config.routes[0].prefix.empty()) {
      pool = config.routes[0].pool;
    }
    only_destination_ = pool == conf::Config::kNoPool ? nullptr : &routes_.pools[pool];
    only_handler_ = only_destination_ == nullptr ? nullptr : only_destination_->handler;
    strips_ = !own_pool_ && std::ranges::any_of(config.routes, &conf::Route::strip);
  }

  // Not for flush_all, which is submitted to each of destinations().
  void submit(Request& request, Caller& caller) override {
    only_handler_ != nullptr ? only_handler_->submit(request, caller) : submit_by_prefix(request, caller);
  }

  void prefetch(std::span<const HashedKey> keys) const override {
    if (only_handler_ != nullptr && keys.size() > 1) only_handler_->prefetch(keys);
  }

  [[nodiscard]] bool strips() const { return strips_; }

  // What is to be taken off a client's key before it becomes a request's.
  [[nodiscard]] std::string_view prefix_of(std::string_view key) const {
    const conf::Route* const route = strips_ ? routes_.config->route_of(key) : nullptr;
    return route != nullptr && route->strip < key.size() ? key.substr(0, route->strip) : "";
  }

  // Of a client's key. Null if no pool takes it.
  [[nodiscard]] const Destination* destination_of(std::string_view key) const {
    if (only_destination_ != nullptr || own_pool_) return only_destination_;
    const conf::Route* const route = routes_.config->route_of(key);
    return route == nullptr ? nullptr : &routes_.pools[route->pool];
  }

  // But for those of other regions.
  [[nodiscard, gnu::noinline]] std::vector<const Destination*> destinations() const {
    if (only_destination_ != nullptr) return {only_destination_};
    std::vector<const Destination*> all;
    if (own_pool_) return all;
    for (const conf::Route& route : routes_.config->routes) {
      if (!routes_.pools[route.pool].settings->is_remote && std::ranges::count(all, &routes_.pools[route.pool]) == 0)
        all.push_back(&routes_.pools[route.pool]);
    }
    return all;
  }

  [[nodiscard]] bool goes_by_routes() const { return !own_pool_; }
  [[nodiscard]] const conf::Config& config() const { return *routes_.config; }
  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] const conf::Admission& admission() const { return admission_; }

 private:
  [[gnu::noinline]] void submit_by_prefix(Request& request, Caller& caller) const {
    const conf::Config& config = *routes_.config;
    const conf::Route* const route = config.route_of(request.client_key());
    // They differ for a key that is nothing but a prefix, or if a reload has changed the route of one that waited.
    if (!own_pool_ && route != nullptr && route->strip == request.prefix().size())
      return routes_.by_route[route - config.routes.data()]->submit(request, caller);
    request.fails_as_miss = routes_.config->unrouted_reads == conf::ReadErrors::miss;
    caller.on_failure(request, Failure::no_pool);
  }

  const Routes& routes_;
  std::string address_;
  std::optional<std::string> own_pool_;
  conf::Admission admission_;
  bool strips_ = false;
  // Set if all keys go to one pool.
  const Destination* only_destination_ = nullptr;
  Handler* only_handler_ = nullptr;
};

}  // namespace ketamux::filters

// Finds the pool for each request of one worker.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "proxy/routing/router.h"

namespace ketamux::routing {

// A listener, as its clients keep it: it lasts even if the listener is removed.
struct Entrance {
  std::string address;
  std::optional<std::string> pool;  // none: the routes decide
  Router* router = nullptr;         // set if all keys go to one pool
};

class Dispatcher {
 public:
  Dispatcher(net::ThreadContext& thread, Bell& bell, Board<Directory>& board);

  // Call it after receiving commands and before routing them.
  void refresh() {
    if (bell_.rings() != rings_heard_) take_news();
  }

  [[nodiscard]] size_t worker() const { return worker_; }
  [[nodiscard]] const conf::Config& config() const { return *directory_->config; }
  // Null for an address that was never a listener.
  [[nodiscard]] const Entrance* entrance(const std::string& address) const;

  // Null if no pool takes the key.
  [[nodiscard]] Router* router_for(const Entrance& entrance, std::string_view key) const {
    if (entrance.router != nullptr || entrance.pool) return entrance.router;
    const size_t pool = config().route(key);
    return pool == conf::Config::kNoPool ? nullptr : by_index_[pool];
  }
  [[nodiscard]] std::vector<Router*> routers_behind(const Entrance& entrance) const;

 private:
  void take_news();
  void adopt(std::shared_ptr<const Directory> directory);
  void open_entrances();
  void sweep();

  net::ThreadContext& thread_;
  Bell& bell_;
  Board<Directory>& board_;
  size_t worker_;
  uint64_t rings_heard_ = 0;
  std::shared_ptr<const Directory> directory_;
  std::map<std::string, std::unique_ptr<Router>> routers_;
  std::vector<Router*> by_index_;  // as the config numbers the pools
  std::vector<std::unique_ptr<Router>> retired_;
  std::map<std::string, Entrance> entrances_;
  std::unique_ptr<net::Timer> sweep_timer_;
};

}  // namespace ketamux::routing

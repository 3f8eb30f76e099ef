// The servers that have left a pool, or whose pool is gone, for as long as a worker still has to do with them.
//
// One that is added again, to any pool, may still run writes from before, which would land above its new floor.
#pragma once

#include <algorithm>
#include <list>
#include <set>
#include <utility>

#include "proxy/pool/view/server.h"

namespace ketamux::control {

class RemovedServers {
 public:
  void add(const net::Endpoint& endpoint, uint64_t identity, const std::shared_ptr<pool::Server>& server) {
    removed_.push_back({endpoint, identity, server});
  }
  // Of an earlier process, or of another proxy that is gone. It lasts until the server has been heard from for a while.
  void inherit_doubt(const net::Endpoint& endpoint) {
    if (std::ranges::count(inherited_, endpoint) == 0) inherited_.push_back(endpoint);
  }
  void end_inherited_doubt(const net::Endpoint& endpoint) { std::erase(inherited_, endpoint); }

  // The endpoints that such writes may yet reach.
  [[nodiscard]] std::vector<net::Endpoint> in_doubt() {
    std::erase_if(removed_, [](const Removed& each) { return each.server.expired(); });
    std::vector<net::Endpoint> endpoints = inherited_;
    for (const Removed& each : removed_) {
      if (each.has_doubts() && std::ranges::count(endpoints, each.endpoint) == 0) endpoints.push_back(each.endpoint);
    }
    return endpoints;
  }
  // The identities of the same servers, but for the inherited doubts.
  [[nodiscard]] std::set<uint64_t> identities_in_doubt() const {
    std::set<uint64_t> identities;
    for (const Removed& each : removed_) {
      if (each.has_doubts()) identities.insert(each.identity);
    }
    return identities;
  }
  [[nodiscard]] bool may_still_write_to(const net::Endpoint& endpoint) {
    return std::ranges::count(in_doubt(), endpoint) != 0;
  }
  // The same, but for the inherited doubts.
  [[nodiscard]] bool has_journal_in_doubt(const net::Endpoint& endpoint) const {
    return std::ranges::any_of(removed_,
                               [&](const Removed& each) { return each.endpoint == endpoint && each.has_doubts(); });
  }

 private:
  struct Removed {
    [[nodiscard]] bool has_doubts() const {
      const auto alive = server.lock();
      return alive && alive->journal.summary().has_doubts;
    }

    net::Endpoint endpoint;
    uint64_t identity;
    std::weak_ptr<pool::Server> server;
  };

  std::list<Removed> removed_;
  std::vector<net::Endpoint> inherited_;
};

}  // namespace ketamux::control

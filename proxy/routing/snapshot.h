// What the control thread tells the workers about a pool: its settings, its ring and the state of its backends.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "conf/config.h"
#include "proxy/net/endpoint.h"
#include "proxy/stats/counters.h"

namespace ketamux::routing {

// The part of a backend that all threads share, and that outlasts snapshots.
struct SharedBackend {
  explicit SharedBackend(size_t workers) : counters(workers) {}

  stats::PerThread<stats::Backend> counters;
};

// Immutable once published.
struct Snapshot {
  struct Backend {
    std::shared_ptr<SharedBackend> shared;
    std::optional<net::Endpoint> endpoint;
    bool up = true;

    bool operator==(const Backend&) const = default;
  };

  std::shared_ptr<const conf::Config> config;
  ring::Ring ring;
  std::vector<Backend> backends;  // in the order of the config, as the ring numbers them
};

// Holds the newest snapshot. Workers look before they route, so all of them change rings at the same instant.
class Board {
 public:
  void publish(std::shared_ptr<const Snapshot> snapshot) {
    const std::lock_guard lock(mutex_);
    newest_.swap(snapshot);
    address_.store(newest_.get());
  }
  [[nodiscard]] std::shared_ptr<const Snapshot> newest() const {
    const std::lock_guard lock(mutex_);
    return newest_;
  }
  // Takes no lock. The caller holds `snapshot`, so no newer one can have its address.
  [[nodiscard]] bool is_newest(const Snapshot* snapshot) const { return address_.load() == snapshot; }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> newest_;
  std::atomic<const Snapshot*> address_ = nullptr;
};

}  // namespace ketamux::routing

// Watches one backend: finds its address, probes it, and keeps its health.
#pragma once

#include "proxy/control/errands.h"
#include "proxy/control/health.h"
#include "proxy/net/resolver.h"
#include "proxy/routing/snapshot.h"

namespace ketamux::control {

class Monitor {
 public:
  // `on_change` is called when the health or the endpoint may have changed.
  Monitor(net::ThreadContext& thread, net::Resolver& resolver, const conf::Config& config, const conf::Backend& backend,
          std::function<void()> on_change);

  void start() { probe(); }
  void traffic_failed(const Fault& fault);

  [[nodiscard]] const conf::Backend& backend() const { return backend_; }
  [[nodiscard]] const Health& health() const { return health_; }
  [[nodiscard]] const std::string& last_error() const { return last_error_; }
  // Whether the first attempt to resolve its name has ended.
  [[nodiscard]] bool was_looked_up() const { return was_looked_up_; }
  [[nodiscard]] routing::Snapshot::Backend for_snapshot() const { return {shared_, endpoint(), health_.is_up()}; }

 private:
  [[nodiscard]] std::optional<net::Endpoint> endpoint() const;
  void probe();
  void resolved(net::Resolution resolution);
  void send_probe();
  void end_probe(const std::optional<Fault>& fault);

  net::Loop& loop_;
  net::Resolver& resolver_;
  const conf::Pool& pool_;
  const conf::Backend& backend_;
  std::function<void()> on_change_;
  std::shared_ptr<routing::SharedBackend> shared_;
  std::vector<net::Endpoint> endpoints_;  // the one in use first
  bool was_looked_up_ = false;
  Errands errands_;
  Health health_;
  std::string last_error_;
  std::unique_ptr<net::Timer> timer_;
  net::Time probe_started_;
};

}  // namespace ketamux::control

// Looks after one backend: finds its address, probes it, judges its health and has it caught up.
#pragma once

#include "proxy/control/catch_up.h"
#include "proxy/control/health.h"
#include "proxy/net/resolver.h"
#include "proxy/routing/snapshot.h"

namespace ketamux::control {

enum class State : uint8_t { up, down, recovering };

class Monitor {
 public:
  // `on_change` is called when anything below may have changed, or work() has something to do.
  Monitor(net::ThreadContext& thread, net::Resolver& resolver, const conf::Config& config, const conf::Backend& backend,
          std::shared_ptr<freshness::JournalBudget> budget, std::function<void()> on_change);

  void start() { probe(); }
  // Takes the next step of catching up. See CatchUp::step for when it may.
  void work();

  [[nodiscard]] State state() const;
  [[nodiscard]] const conf::Backend& backend() const { return backend_; }
  [[nodiscard]] const Health& health() const { return health_; }
  [[nodiscard]] const std::string& last_error() const { return last_error_; }
  // Whether the first attempt to resolve its name has ended.
  [[nodiscard]] bool was_looked_up() const { return was_looked_up_; }
  [[nodiscard]] std::optional<net::Endpoint> endpoint() const;
  [[nodiscard]] const std::shared_ptr<routing::SharedBackend>& shared() const { return shared_; }
  ControlLine& line() { return line_; }
  // Whether the server may have restarted since this was last asked.
  bool take_restart_hint() { return shared_->answers_probes && std::exchange(may_have_restarted_, false); }

 private:
  routing::SharedBackend::Reports reports();
  void probe();
  void resolved(net::Resolution resolution);
  void send_probe();
  void end_probe(const std::optional<Fault>& fault);
  void end_step(std::optional<Failure> failure);
  void traffic_failed(const Fault& fault);
  void changed();

  net::Loop& loop_;
  net::Resolver& resolver_;
  const conf::Pool& pool_;
  const conf::Backend& backend_;
  std::function<void()> on_change_;
  std::shared_ptr<routing::SharedBackend> shared_;
  std::vector<net::Endpoint> endpoints_;  // the one in use first
  bool was_looked_up_ = false;
  bool may_have_restarted_ = false;
  bool may_work_ = false;  // after a failed step, not before the next answered probe
  ControlLine line_;
  CatchUp catch_up_;
  Health health_;
  std::string last_error_;
  std::unique_ptr<net::Timer> timer_;
  net::Time probe_started_;
};

}  // namespace ketamux::control

// Looks after one server: probes it, judges its health and has it caught up. When a backend's address changes, another
// Monitor takes over, because nothing that is known of this server holds for the next.
#pragma once

#include "proxy/control/catch_up.h"
#include "proxy/control/health.h"
#include "proxy/control/locator.h"
#include "proxy/routing/snapshot.h"

namespace ketamux::control {

enum class State : uint8_t { up, down, recovering, drained };

// What all monitors of a pool share.
struct MonitorContext {
  net::ThreadContext& thread;
  net::Resolver& resolver;
  std::shared_ptr<freshness::JournalBudget> budget;
  // Called when anything about a monitor may have changed, or its work() has something to do.
  std::function<void(class Monitor&)> on_change;
};

class Monitor final : public std::enable_shared_from_this<Monitor>, private routing::SharedBackend::Listener {
 public:
  Monitor(MonitorContext& context, const conf::Config& config, const conf::Pool& pool, const conf::Backend& backend,
          std::vector<net::Endpoint> endpoints = {});
  ~Monitor();
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  void start();
  [[nodiscard]] bool is_started() const { return started_; }
  // The address stays the same.
  void reconfigure(const conf::Config& config, const conf::Pool& pool, const conf::Backend& backend);
  // All that the server holds is to count as absent. It does not serve before its floor is read.
  void distrust();
  void set_drained(bool drained);
  // Takes the next step of catching up. See CatchUp::step for when it may.
  void work();

  [[nodiscard]] State state() const;
  // Up, or drained and otherwise fit to be.
  [[nodiscard]] bool is_reachable() const { return health_.is_up() && catch_up_.is_caught_up(); }
  [[nodiscard]] const conf::Backend& backend() const { return backend_; }
  [[nodiscard]] const Health& health() const { return health_; }
  [[nodiscard]] const std::string& last_error() const { return last_error_; }
  [[nodiscard]] const Locator& locator() const { return locator_; }
  [[nodiscard]] const std::shared_ptr<routing::SharedBackend>& shared() const { return shared_; }
  ControlLine& line() { return line_; }
  // Whether the server may have restarted since this was last asked.
  bool take_restart_hint() { return shared_->answers_probes && std::exchange(may_have_restarted_, false); }

  // What the pool's controller last made public of this server.
  struct Shown {
    size_t index = ring::kNobody;  // in the last roster that had it
    bool is_queued = false;
    State state = State::up;
    bool is_reachable = true;
    std::optional<net::Endpoint> endpoint;
    uint64_t ejections = 0;
    uint64_t overflows = 0;
  } shown;

 private:
  void on_fault(const Fault& fault) override;
  void on_journal_work() override { changed(); }
  void on_dial() override;

  void probe();
  void located();
  void end_probe(const std::optional<Fault>& fault);
  void end_step(std::optional<Failure> failure);
  void changed();

  MonitorContext& context_;
  conf::Backend backend_;
  net::Duration timeout_;
  net::Duration interval_;
  std::shared_ptr<routing::SharedBackend> shared_;
  Locator locator_;
  bool started_ = false;
  bool drained_ = false;
  bool may_have_restarted_ = false;
  bool may_work_ = false;  // after a failed step, not before the next answered probe
  bool probing_ = false;
  ControlLine line_;
  CatchUp catch_up_;
  Health health_;
  std::string last_error_;
  std::unique_ptr<net::Timer> timer_;
  net::Time probe_started_;
};

}  // namespace ketamux::control

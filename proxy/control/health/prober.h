// Finds a server's endpoint, probes it there, and keeps its health.
//
// A server has one endpoint for life. For a host name, that is the first at which a probe is answered; until then
// workers send it nothing. If the name leads elsewhere later, that is another server.
#pragma once

#include "proxy/control/health/binary_check.h"
#include "proxy/control/health/control_connection.h"
#include "proxy/control/health/health.h"
#include "proxy/control/health/monitor_context.h"
#include "proxy/control/health/name_watch.h"
#include "proxy/net/alarm.h"

namespace ketamux::control {

class Prober {
 public:
  class Listener {
   public:
    // If so, examine() stands in for `version`.
    [[nodiscard]] virtual bool reads_board() const = 0;
    // The server has answered, with its `version` if it was asked. Only what `is_due` counts as a probe.
    virtual base::Task<std::optional<Failure>> examine(std::optional<std::string> version, bool is_due) = 0;
    // `sent` is by Loop::boot_time().
    virtual void on_probed(bool is_answered, net::Duration sent) = 0;
    // After which its board is to be visited, even if no probe is due.
    virtual net::Duration pause() = 0;
    virtual void on_lookup() = 0;

   protected:
    ~Listener() = default;
  };

  // `endpoints` are where the backend's name is known to lead, if it is.
  Prober(MonitorContext& context, ControlConnection& connection, pool::Server& server, Listener& listener,
         const conf::Pool& pool, const conf::Backend& backend, std::vector<net::Endpoint> endpoints);

  void start();
  void reconfigure(const conf::Config& config, const conf::Pool& pool, const conf::Backend& backend);
  // Takes the endpoint that others have chosen.
  void pin(const net::Endpoint& endpoint) { endpoint_ = endpoint; }
  void probe_now() {
    due_ = now();
    next_probe_.raise();
  }
  // For the board's sake.
  void visit_within(net::Duration span);
  void eject(Failure failure);
  // Since when one has been under way, by Loop::boot_time().
  [[nodiscard]] std::optional<net::Duration> probing_since() const { return probing_since_; }
  void begin_down() { health_.begin_down(); }
  void note_failed_traffic(const Fault& fault);
  // Of a call on the control connection. No other is made until a probe has been answered.
  void note_failed_call(std::string error);

  [[nodiscard]] bool may_call() const { return may_call_ && health_.is_up(); }
  [[nodiscard]] const Health& health() const { return health_; }
  [[nodiscard]] const NameWatch& name() const { return name_; }
  [[nodiscard]] const std::optional<net::Endpoint>& endpoint() const { return endpoint_; }
  [[nodiscard]] net::Duration interval() const { return interval_; }
  [[nodiscard]] const std::string& last_error() const { return last_error_; }
  [[nodiscard]] std::time_t last_error_time() const { return last_error_time_; }
  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  base::Task<> keep_probing();
  base::Task<std::optional<Fault>> probe(bool is_due);
  base::Task<backend::Call> ask_for_version(net::Endpoint endpoint);
  base::Task<> check_for_binary(net::Endpoint endpoint);
  [[nodiscard]] Fault explained(Fault fault) const;
  void count(const std::optional<Fault>& fault);
  void on_lookup();
  void note_error(std::string text);
  void log_error(std::string_view what) const;
  [[nodiscard]] uint64_t replies() const { return server_.total(&BackendCounters::counters, stats::Backend::replies); }
  [[nodiscard]] net::Time now() const { return context_.thread.loop.now(); }

  MonitorContext& context_;
  ControlConnection& connection_;
  pool::Server& server_;
  Listener& listener_;
  conf::Address address_;
  std::string pool_name_;
  std::string backend_name_;
  backend::Credentials credentials_;
  net::Duration timeout_{};
  net::Duration interval_{};

  NameWatch name_;
  std::optional<net::Endpoint> endpoint_;
  size_t endpoints_tried_ = 0;
  bool warns_of_addresses_;
  bool has_looked_up_ = false;

  Health health_;
  bool may_call_ = false;
  bool has_checked_for_binary_ = false;  // since its probes began to time out
  std::optional<BinaryCheck::Finding> binary_finding_;
  std::string last_error_;
  std::time_t last_error_time_ = 0;
  std::optional<net::Duration> probing_since_;
  net::Time due_;
  net::Time wakes_at_;
  uint32_t phase_;  // in eighths of the interval, so that some board is always about to be read
  net::Alarm next_probe_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::control

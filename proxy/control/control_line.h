// The control thread's own connection to a backend.
#pragma once

#include "proxy/backend/errands.h"
#include "proxy/freshness/floor.h"

namespace ketamux::control {

class ControlLine final : private backend::Connection::Observer {
 public:
  explicit ControlLine(net::ThreadContext& thread)
      : connection_(thread, uncounted_, *this), errands_(thread.memory, connection_) {}

  void aim_at(const std::optional<net::Endpoint>& endpoint, net::Duration timeout) {
    connection_.configure({endpoint, timeout});
  }
  void send(const protocol::Command& command, backend::Errands::Callback callback) {
    errands_.send(command, std::move(callback));
  }
  // Gives nothing if the counter could not be read.
  void read_floor(std::function<void(std::optional<freshness::Floor>)> callback);
  // Tells more of an errand's failure.
  [[nodiscard]] Fault fault_behind(Failure failure) const {
    return last_fault_.failure == failure ? last_fault_ : Fault{failure, ""};
  }

 private:
  void on_fault(const Fault& fault, const backend::Exchange& /*exchange*/,
                std::unique_ptr<net::Socket> socket) override;

  Fault last_fault_{};
  BackendCounters uncounted_;
  backend::Connection connection_;
  backend::Errands errands_;
};

}  // namespace ketamux::control

// The control thread's own connection to a server.
#pragma once

#include "proxy/backend/connection.h"
#include "proxy/pool/abandoned_connections.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::control {

class ControlConnection final : private backend::Connection::Observer {
 public:
  // `on_loss` is called when a connection has ended, or could not be made. With no `server`, it carries no deletes.
  ControlConnection(net::ThreadContext& thread, std::function<void()> on_loss, pool::Server* server = nullptr)
      : thread_(thread), on_loss_(std::move(on_loss)), connection_(thread, uncounted_, *this) {
    if (server != nullptr) abandoned_.emplace(thread, *server);
  }

  void aim_at(const net::Endpoint& endpoint, net::Duration timeout, const backend::Credentials& credentials) {
    connection_.configure({endpoint, timeout, kLongestOwnValue, {}, credentials, credentials.login || credentials.tls});
  }
  backend::Call store(std::string_view key, protocol::Store how, std::string value) {
    protocol::Line line;
    how.size = value.size();
    protocol::Command command = store_command(key, how, line);
    command.body = value.append(protocol::kCrlf);
    return call(command);
  }
  // For a command that `make` builds from `arguments`. A Line is too large for a coroutine.
  template <typename Make, typename... Arguments>
  backend::Call call(Make* make, Arguments... arguments) {
    protocol::Line line;
    return call(make(arguments..., line));
  }
  backend::Call call(const protocol::Command& command) {
    backend::Call call(thread_, command);
    call.request().is_housekeeping = true;
    connection_.start(call);
    return call;
  }
  // Tells more of a call that was not accepted.
  [[nodiscard]] Fault fault_behind(Failure cause) const {
    return last_fault_.failure == cause ? last_fault_ : Fault{cause, "", thread_.loop.now(), thread_.loop.now()};
  }
  [[nodiscard]] const backend::Exchange& exchange() const { return connection_.exchange(); }
  [[nodiscard]] net::ThreadContext& thread() const { return thread_; }

 private:
  static constexpr size_t kLongestOwnValue = size_t{4} << 20;

  void on_idle_close() override { on_loss_(); }
  void on_fault(const Fault& fault, const backend::Exchange& exchange, std::unique_ptr<net::Socket> socket) override {
    last_fault_ = fault;
    if (socket) socket->reset_on_close();  // so that the kernel does not keep trying to deliver a flush
    if (abandoned_) abandoned_->add(exchange, std::move(socket));
    on_loss_();
  }

  net::ThreadContext& thread_;
  std::function<void()> on_loss_;
  Fault last_fault_{};
  std::optional<pool::AbandonedConnections> abandoned_;
  BackendCounters uncounted_;
  backend::Connection connection_;
};

}  // namespace ketamux::control

// Keeps track of where a backend's name points. A resolver that is slow or fails changes nothing that is known.
#pragma once

#include "conf/address.h"
#include "proxy/net/loop.h"
#include "proxy/net/resolver.h"

namespace ketamux::control {

class Locator {
 public:
  // `on_answer` is called after each lookup.
  Locator(net::Loop& loop, net::Resolver& resolver, conf::Address address, std::vector<net::Endpoint> known,
          std::function<void()> on_answer);

  void set_interval(net::Duration interval);
  void look_up();
  // A server has answered at the endpoint. From now on that is the backend, and any other endpoint is a move.
  void settle() { settled_ = true; }
  void failed();

  [[nodiscard]] std::optional<net::Endpoint> endpoint() const {
    return endpoints_.empty() ? std::nullopt : std::optional(endpoints_.front());
  }
  // Not empty while the name no longer leads to the endpoint.
  [[nodiscard]] const std::vector<net::Endpoint>& moved_to() const { return moved_to_; }
  [[nodiscard]] bool was_looked_up() const { return was_looked_up_; }
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  void take(net::Resolution resolution);

  net::Resolver& resolver_;
  conf::Address address_;
  std::function<void()> on_answer_;
  std::vector<net::Endpoint> endpoints_;  // the one in use first
  std::vector<net::Endpoint> moved_to_;
  std::string error_;
  bool is_name_;
  bool settled_ = false;
  bool was_looked_up_ = false;
  net::Duration interval_{};
  std::shared_ptr<Locator*> lookup_;  // while one is under way; it may outlast this
  std::unique_ptr<net::Timer> timer_;
};

}  // namespace ketamux::control

// Keeps track of where a backend's address leads. A resolver that is slow or fails changes nothing that is known.
#pragma once

#include <algorithm>

#include "conf/address.h"
#include "proxy/base/alive.h"
#include "proxy/net/loop.h"
#include "proxy/net/resolver.h"

namespace ketamux::control {

class NameWatch {
 public:
  // `known` is what an earlier watch of the address found. `on_answer` is called after each lookup.
  NameWatch(net::Loop& loop, net::Resolver& resolver, conf::Address address, std::vector<net::Endpoint> known,
            std::function<void()> on_answer)
      : resolver_(resolver),
        address_(std::move(address)),
        on_answer_(std::move(on_answer)),
        endpoints_(std::move(known)),
        timer_(loop.make_timer([this] { look_up(); })) {
    const auto literal = net::Endpoint::literal(address_.host, address_.port);
    is_name_ = !literal;
    if (literal) endpoints_ = {*literal};
  }

  void set_interval(net::Duration interval) {
    if (std::exchange(interval_, interval) != interval && is_name_) timer_->start(interval_);
  }

  void look_up() {
    if (!is_name_ || std::exchange(is_looking_, true)) return;
    if (address_.leads_nowhere()) return take({.error = "no backend has been discovered yet"});
    resolver_.resolve(address_.host, address_.port,
                      alive_.guard([this](net::Resolution resolution) { take(std::move(resolution)); }));
  }

  // False for a number or a path.
  [[nodiscard]] bool is_name() const { return is_name_; }
  [[nodiscard]] bool has_an_answer() const { return !endpoints_.empty() || !error_.empty(); }
  // Of the last lookup that found any.
  [[nodiscard]] const std::vector<net::Endpoint>& endpoints() const { return endpoints_; }

  // Whether that lookup has shown that the name does not lead there.
  [[nodiscard]] bool rules_out(const net::Endpoint& endpoint) const {
    return !endpoints_.empty() && endpoint.family() != unknown_family_ && std::ranges::count(endpoints_, endpoint) == 0;
  }

  // Of one family, which suggests several servers.
  [[nodiscard]] bool has_several_addresses() const {
    return std::ranges::adjacent_find(endpoints_, {}, &net::Endpoint::family) != endpoints_.end();
  }

  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  void take(net::Resolution resolution) {
    is_looking_ = false;
    timer_->start(interval_);
    error_ = std::move(resolution.error);
    if (!resolution.endpoints.empty()) {
      endpoints_ = std::move(resolution.endpoints);
      unknown_family_ = resolution.unknown_family;
    }
    on_answer_();
  }

  net::Resolver& resolver_;
  conf::Address address_;
  std::function<void()> on_answer_;
  std::vector<net::Endpoint> endpoints_;
  std::string error_;
  int unknown_family_ = AF_UNSPEC;
  bool is_name_;
  bool is_looking_ = false;
  net::Duration interval_{};
  std::unique_ptr<net::Timer> timer_;
  base::Alive alive_;
};

}  // namespace ketamux::control
